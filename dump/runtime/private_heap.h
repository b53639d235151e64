// Where malloc gets its memory in a dump: from pages that the program's allocator never sees, and
// that all go back to the kernel at once. There are no locks, so one thread at a time may use a
// heap.
#pragma once

#include <stdbool.h>

struct private_heap;

// Has this thread's malloc use `heap`, or fail if that is NULL. Returns the one that it used
// before.
struct private_heap *private_heap_use(struct private_heap *heap);

// The same with a new heap, which is NULL if there is no memory. A forked child has no copy of it
// unless it `is_inherited`.
struct private_heap *private_heap_enter(bool is_inherited);

// Frees all that is in the heap. It leaves errno alone.
void private_heap_delete(struct private_heap *heap);
