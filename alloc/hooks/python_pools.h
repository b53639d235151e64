// Samples CPython's small objects, which come from pools of its own and not from malloc.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Call it after each mmap of the program's. Returns whether the mapping is for Python's pools, and
// if so begins to sample them. It never allocates, and leaves errno alone. When the caller is an
// interpreter, it may take the lock on that interpreter's table of allocators.
bool python_pools_note_mmap(size_t size, int flags, uintptr_t caller);
