// What became of the objects that the first pass did not reach: the suspects.
#pragma once

#include "tools/scan/graph.h"

enum fate {
    FATE_FREE, // not in use at the first pass, or freed since
    FATE_HELD,
    FATE_MOVING,  // a later pass found a plain pointer to it
    FATE_EXCUSED, // lost, but a suppression covers it or what it hangs from
    // The rest are suspects. Doubtful ones are reached only by:
    FATE_DEAD_STACK,
    FATE_TAGGED,      // a word with other bits above the address
    FATE_UNALIGNED,   // bytes that are no aligned word
    FATE_END_POINTER, // what may be the end of its neighbour, or is its own end
    FATE_LOST,
};

static inline bool is_suspect(enum fate fate) {
    return fate >= FATE_DEAD_STACK;
}

// The edges of object `id` are items[first[id]] up to items[first[id + 1]].
struct edges {
    ARRAY(struct edge) list;
    uint32_t *first;
    uint32_t next_id; // while they are being added
};

void edges_start(struct edges *edges, uint32_t id_count);
void edges_end(struct edges *edges);

// NOLINTBEGIN(bugprone-macro-parentheses): `item` is a declarator
#define EDGES_EACH(item, edges, id)                                              \
    for (struct edge *item = (edges).list.items + (edges).first[id],             \
                     *item##_end = (edges).list.items + (edges).first[(id) + 1]; \
         item < item##_end; item++)
// NOLINTEND(bugprone-macro-parentheses)

// Objects have the numbers that the first pass gave them.
struct suspects {
    const struct heap_map *map; // of the first pass
    uint8_t *fates;
    // Between suspects, as the latest pass saw them. An edge's flags are the fate that it gives:
    // FATE_MOVING for a plain pointer, FATE_FREE for none.
    struct edges edges;
};

// Gives an object a fate, if that is better than its own, and passes it on along the edges.
// Returns how many objects are no longer suspects.
size_t suspects_spare(struct suspects *suspects, uint32_t id, enum fate fate);

// Reads everything again. All that is not a suspect counts as a root, so a pointer is missed only
// if it moves past the sweep once more. `*spared_count` is how many suspects turned out to be held.
bool suspects_recheck(struct suspects *suspects, struct sweep *sweep, size_t *spared_count,
                      struct failure *failure);
