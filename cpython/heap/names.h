// Turns the path from a root to a block into the name of its holder.
#pragma once

#include "cpython/heap/references.h"

// Starts zeroed but for the heap.
struct holder_namer {
    struct heap *heap;
    ARRAY(struct step) steps; // those that have been worked out
    struct hash_index index;  // by the block that each leads to
};

struct python_finding describe_block(struct holder_namer *namer, uint32_t id);
void holder_namer_end(struct holder_namer *namer);
