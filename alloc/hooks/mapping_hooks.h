// mmap, mremap and munmap. Each goes on to the next library that defines it, and then tells the
// sampler. They are as safe in a signal handler as the C library's.
#pragma once

#include <stddef.h>

// jemalloc calls the program's mmap and munmap, so its calls reach the hooks too, perhaps by way of
// the program's own. It puts the size here for the length of a call, and 0 afterwards. A mere flag
// would also hide the calls of a signal handler that ran meanwhile.
__attribute__((visibility("hidden"))) extern _Thread_local size_t size_of_jemallocs_call;
