// Who points to whom: the edges between a heap's objects, and those that come from roots.
#pragma once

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

// The edges of object `id` are items[first[id]] up to items[first[id + 1]].
struct edges {
    ARRAY(struct edge) list;
    uint32_t *first;
    uint32_t next_id; // while they are being added
};

void edges_start(struct edges *edges, uint32_t id_count);
// Edges that are added from now on are this object's. Objects come in order, and last of all comes
// the count of ids.
void edges_move_to(struct edges *edges, uint32_t id);
void edges_end(struct edges *edges);

// NOLINTBEGIN(bugprone-macro-parentheses): `item` is a declarator
#define EDGES_EACH(item, edges, id)                                              \
    for (struct edge *item = (edges).list.items + (edges).first[id],             \
                     *item##_end = (edges).list.items + (edges).first[(id) + 1]; \
         item < item##_end; item++)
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
    struct edges edges;
    ARRAY(struct root_edge) root_edges;
    uint8_t *ranks;    // each object's size_rank
    uint16_t *classes; // each object's C++ class, or 0
    struct string_table root_names, class_names;
};

// What the first pass and the search for holders will take, before anything has been read.
uint64_t graph_expected_bytes(const struct heap_map *map);

// Fills `graph`, which needs graph_end whatever the result.
bool graph_read(struct graph *graph, struct sweep *sweep, struct failure *failure);
// Frees all but the names.
void graph_shed(struct graph *graph);
void graph_end(struct graph *graph);
