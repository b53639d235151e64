// What a program's file shows of how it treats signals and how it ends, so that `run` gives no
// advice that would harm it and makes no promise that it would break.
#pragma once

#include <stdbool.h>

// Both are false if nothing is known.
struct habits {
    // Neither it nor any code that it could bring in has a use for a signal.
    bool leaves_signals_alone;
    // It may end by a raw system call, as Go does, which the library cannot see.
    bool exits_unseen;
};

struct habits read_habits(int file);
