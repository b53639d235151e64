// Who points to whom: the edges between a heap's objects, and those that come from roots.
#pragma once

#include "tools/base/memory.h"
#include "tools/scan/sweep.h"

// The first pass keeps only plain pointers. Later ones also keep the doubtful kinds.
enum edge_flag {
    EDGE_INTERIOR = 1, // it points inside its target, and not to the start
    EDGE_TWO_WAY = 2,  // its target points back
    EDGE_IN_CHAIN = 4, // a link of a list or a tree whose nodes do not point back
};

// There are tens of millions of these.
struct __attribute__((packed)) edge {
    uint32_t target;
    uint8_t field; // the word of the source that it is in, or FIELD_ANY
    uint8_t flags;
};

// Most steps of a search go to an object that is not in the processor's cache. So all that a step
// needs of an object is in one place, and says where the next step's will be.
struct node {
    uint32_t first_edge; // its edges end where the next node's begin
    uint32_t ahead;      // to prefetch: that edge's target, or in a list the node after it
    uint32_t path;       // as in ownership.h; 0 if no root reaches it
    union {
        struct {
            uint16_t class; // its C++ class, or 0
            uint8_t rank;   // its size_rank
            uint8_t links;  // see links.h
        };
        uint32_t other_root; // once all have their paths: one more root that reaches it, or 0
    };
};

// NOLINTBEGIN(bugprone-macro-parentheses): `item` is a declarator
#define NODE_EDGES_EACH(item, graph, id)                                                       \
    for (struct edge *item = (graph)->edges.items + (graph)->nodes[id].first_edge,             \
                     *item##_end = (graph)->edges.items + (graph)->nodes[(id) + 1].first_edge; \
         item < item##_end; item++)

// As APPEND, but with no call as long as there is room.
#define PUSH(array, ...)                                                                     \
    (*((array).count < (array).capacity ? &(array).items[(array).count++] : APPEND(array)) = \
         (__VA_ARGS__))
// NOLINTEND(bugprone-macro-parentheses)

// How far a root's word is believed, the most first.
enum root_trust { TRUST_VARIABLE, TRUST_STACK, TRUST_MAPPING, TRUST_RUNTIME };

struct root_edge {
    uint32_t target;
    uint32_t root; // its name
    uint8_t trust, flags;
};

struct graph {
    uint32_t id_count;
    struct node *nodes; // one more than there are ids
    ARRAY(struct edge) edges;
    ARRAY(struct root_edge) root_edges;
    struct string_table root_names, class_names;
};

// How many steps ahead a loop over edges or objects prefetches.
enum { LOOK_AHEAD = 24 };

// Unless it is inlined first, gcc drops a call that only prefetches, as having no effect.
#define PREFETCHER __attribute__((always_inline)) static inline void

PREFETCHER prefetch_node(const struct graph *graph, uint32_t id) {
    __builtin_prefetch(&graph->nodes[id]);
    __builtin_prefetch(&graph->nodes[id + 1]);
}

// For these two, the object's own node should be at hand.
PREFETCHER prefetch_edges(const struct graph *graph, uint32_t id) {
    __builtin_prefetch(&graph->edges.items[graph->nodes[id].first_edge]);
}

PREFETCHER prefetch_onward(const struct graph *graph, uint32_t id) {
    prefetch_edges(graph, id);
    prefetch_node(graph, graph->nodes[id].ahead);
}

// For a loop over objects in any order, given three that it will come to, the latest first.
PREFETCHER prefetch_in_stages(const struct graph *graph, uint32_t far, uint32_t middle,
                              uint32_t near, uint32_t most_edges) {
    prefetch_node(graph, far);
    prefetch_edges(graph, middle);
    for (uint32_t first = graph->nodes[near].first_edge, edge = first;
         edge < graph->nodes[near + 1].first_edge && edge - first < most_edges; edge++)
        __builtin_prefetch(&graph->nodes[graph->edges.items[edge].target]);
}

// For a loop over edges in their order.
PREFETCHER prefetch_later_target(const struct graph *graph, const struct edge *edge) {
    if (graph->edges.items + graph->edges.count - edge > LOOK_AHEAD)
        prefetch_node(graph, edge[LOOK_AHEAD].target);
}

// What the first pass and the search for holders will take, before anything has been read.
uint64_t graph_expected_bytes(const struct heap_map *map);

// Fills `graph`, which needs graph_end whatever the result.
bool graph_read(struct graph *graph, struct sweep *sweep, struct failure *failure);
// Frees the edges.
void graph_shed(struct graph *graph);
void graph_end(struct graph *graph);
