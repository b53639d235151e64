// Recognises linked structures, such as lists and trees, from the shape of the graph alone.
#pragma once

#include "tools/scan/graph.h"

// Sets EDGE_TWO_WAY and EDGE_IN_CHAIN. An object's `links` get those two flags of the edges that
// make it a node of such a structure.
void mark_links(struct graph *graph);

// Whether an edge comes into a structure from outside, at a node that a neighbour accounts for.
static inline bool is_intruding(uint8_t edge_flags, uint8_t links_of_target) {
    if (links_of_target & EDGE_TWO_WAY)
        return !(edge_flags & EDGE_TWO_WAY);
    return links_of_target && !(edge_flags & (EDGE_TWO_WAY | EDGE_IN_CHAIN));
}
