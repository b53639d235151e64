// Calls a function of the program's own allocator, and tells the sampler what it did. This runs
// inside the program's calls: it allocates only what was asked for, and leaves errno as that
// function does.
#pragma once

#include "dump/base/allocator_entries.h"
#include "sampler/os/arch.h"

// Any of the shapes can be called as this, since their arguments and results are all in registers.
typedef void *entry_function(uintptr_t first, uintptr_t second, uintptr_t third, uintptr_t fourth);

struct entry_call {
    entry_function *function;
    uintptr_t arguments[4];
};

void *call_counted(const struct entry_call *call, enum entry_shape shape,
                   const struct registers *caller);

// An allocator's functions call each other, as calloc may malloc, and only the outermost counts. So
// what the thread allocates during this call is not counted. What it frees is seen as usual.
void *call_uncounted(uintptr_t first, uintptr_t second, uintptr_t third, uintptr_t fourth,
                     entry_function *function);
