// Makes the C library's own malloc, and the functions that we hook, unreachable by name.
//
// Preloading is not enough. A plugin opened with RTLD_DEEPBIND looks in the C library first, and
// so does dlsym on its handle, as Python's ctypes calls it. A pointer would then pass between two
// allocators, or a call of setuid or mmap would go unseen. So the entries in the C library's symbol
// table are pointed at our functions.
#pragma once

#include <stdbool.h>

// Pass true only if the program's malloc is ours, or forwards to ours. It may be called inside
// malloc, and again: it neither allocates nor locks. It may change errno.
void redirect_libc(bool includes_malloc);
