// The frames, stacks, label sets and sites of all of a page's dumps, each held once.
// Frames go by their names and not their addresses, so dumps of different runs and builds line up.
#pragma once

#include "tools/analysis/names/names.h"
#include "tools/base/key_table.h"
#include "tools/render/page/payload.h"

struct catalogue {
    struct string_table texts;
    struct key_table frames;     // name, file, line, module
    struct key_table stacks;     // the root first; see stack_item
    struct key_table label_sets; // key, value, key, value...
    struct key_table sites;      // stack, label set
};

// A zeroed catalogue is empty.
void catalogue_end(struct catalogue *catalogue);

// A site is a stack with a set of text labels.
// Returns the site of each sample, for the caller to free. The namer has that naming.
uint32_t *catalogue_add(struct catalogue *catalogue, const struct profile *profile,
                        struct namer *namer, const struct naming *naming);

json_t *catalogue_pack(const struct catalogue *catalogue, struct payload *payload);
