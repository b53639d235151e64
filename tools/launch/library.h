// Finds libheaptally.so and has the loader preload it.
#pragma once

#define JEMALLOC_LIBRARY "libheaptally.so"
#define CHECK_LIBRARY "libheaptally-check.so"
#define OWN_MALLOC_LIBRARY "libheaptally-own.so"

// Looks beside this command, as in the build tree, and then where it is installed relative to it.
// The caller frees the path.
char *find_library_or_die(const char *name);

// Puts the library first in this process's LD_PRELOAD, and keeps what is there.
void preload_or_die(const char *library);
