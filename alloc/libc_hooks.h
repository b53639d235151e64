// The C library's calls that the profiler has to step aside for.
#pragma once

// Looks the real functions up now, because dlsym is not safe everywhere that they are called.
void libc_hooks_init(void);
