// Finds libheaptally.so and has the loader preload it.
#pragma once

// Looks beside this command, as in the build tree, and then where it is installed relative to it.
// The caller frees the path.
char *find_library_or_die(void);

// Puts the library first in this process's LD_PRELOAD, and keeps what is there.
void preload_or_die(const char *library);
