// Gives each block that can be reached a parent: breadth first, from the best names to the worst.
#pragma once

#include "cpython/heap/references.h"

// False if no module was found to start from.
bool search_heap(struct heap *heap);

// Sums the bytes that hang from each block, once all have their parents.
void weigh_blocks(struct heap *heap);

// The rest is for unreached.c.

uint32_t add_root(struct heap *heap, struct root root);
// Gives the block to a parent, and with it all that it leads to and that has none yet.
void claim_with_all_below(struct heap *heap, uint32_t id, uint32_t parent);

// The block that a reference keeps alive, or NO_NODE. A pointer to anywhere but the start of an
// object does not, which leaves out the collector's links. One anywhere into another block does.
uint32_t block_kept_by(struct heap *heap, const struct reference *reference);
