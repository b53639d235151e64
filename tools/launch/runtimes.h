// The runtimes in a program's file that change what `run` can do for it.
#pragma once

#include <stdbool.h>

struct runtimes {
    // NULL, or why the library cannot be preloaded: "is built with AddressSanitizer, which...".
    const char *sanitizer_obstacle;
    bool has_go; // which ends by a raw system call, so that there is no dump at exit
};

struct runtimes read_runtimes(const char *path);
