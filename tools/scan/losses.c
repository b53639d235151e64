// Each lost object that has no leader yet becomes one, and takes all that it reaches, earlier
// leaders included. Those that are left in the end are the direct losses.
#include "tools/scan/losses.h"

#include "tools/base/memory.h"

struct cliques {
    const struct suspects *suspects;
    uint32_t *leaders; // each object's, plus one; a leader that has been taken has another's
    uint8_t *flags;
    ARRAY(uint32_t) pending;
};

static void lead(struct cliques *cliques, uint32_t leader) {
    const struct suspects *suspects = cliques->suspects;
    if (suspects->fates[leader] != FATE_LOST || cliques->leaders[leader])
        return;
    cliques->leaders[leader] = leader + 1;
    for (*APPEND(cliques->pending) = leader; cliques->pending.count;) {
        uint32_t source = cliques->pending.items[--cliques->pending.count];
        EDGES_EACH(edge, suspects->edges, source) {
            uint32_t id = edge->target, *its_leader = &cliques->leaders[id];
            if (edge->flags != FATE_MOVING || suspects->fates[id] != FATE_LOST || id == source)
                continue;
            if (id == leader)
                cliques->flags[leader] = LOSS_IN_CYCLE;
            if (!*its_leader)
                *APPEND(cliques->pending) = id;
            if (!*its_leader || *its_leader == id + 1)
                *its_leader = leader + 1;
        }
    }
}

static uint32_t final_leader(uint32_t *leaders, uint32_t id) {
    while (leaders[id] != id + 1) {
        leaders[id] = leaders[leaders[id] - 1]; // halves the way for those who come later
        id = leaders[id] - 1;
    }
    return id;
}

uint8_t *classify_losses(const struct suspects *suspects, const uint32_t *oldest_first,
                         size_t count) {
    uint32_t id_count = suspects->map->id_count;
    struct cliques cliques = {suspects, calloc(id_count + 1, sizeof *cliques.leaders),
                              .flags = calloc(id_count + 1, sizeof *cliques.flags)};
    for (size_t i = 0; i < count; i++)
        lead(&cliques, oldest_first[i]);
    for (uint32_t id = 0; id < id_count; id++)
        lead(&cliques, id);
    for (uint32_t id = 0; id < id_count; id++) {
        if (!cliques.leaders[id])
            continue;
        uint32_t leader = final_leader(cliques.leaders, id);
        cliques.flags[id] =
            (cliques.flags[leader] & LOSS_IN_CYCLE) | (leader == id ? LOSS_DIRECT : 0);
    }
    free(cliques.leaders);
    free(cliques.pending.items);
    return cliques.flags;
}
