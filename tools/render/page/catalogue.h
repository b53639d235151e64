// The frames, stacks, label sets and sites of all of a page's dumps, each held once.
// Frames go by their names and not their addresses, so dumps of different runs and builds line up.
#pragma once

#include "dump/profile/hash_index.h"
#include "tools/analysis/names/names.h"
#include "tools/render/page/payload.h"

// Numbers distinct lists of numbers from 0, in the order in which they are first seen.
struct list_set {
    u32_column items;
    u32_column ends; // of each list, in `items`
    struct hash_index index;
};

struct catalogue {
    struct string_table texts;  // its out_of_memory speaks for the whole catalogue
    struct list_set frames;     // name, file, line, module
    struct list_set stacks;     // the root first: frame * FRAME_USE_COUNT + its enum frame_use
    struct list_set label_sets; // key, value, key, value...
    struct list_set sites;      // stack, label set
};

// A zeroed catalogue is empty.
void catalogue_end(struct catalogue *catalogue);

// A site is a stack with a set of text labels.
// Returns the site of each sample, for the caller to free, or NULL when memory runs out.
uint32_t *catalogue_add(struct catalogue *catalogue, const struct profile *profile,
                        struct namer *namer);

json_t *catalogue_pack(const struct catalogue *catalogue, struct payload *payload);
