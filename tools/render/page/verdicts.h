// The page's verdicts on growth: every row of the heap, and those of direct mappings that look like
// leaks. tools/render/web/data.js gives the shape.
#pragma once

#include "tools/analysis/leaks/leaks.h"
#include "tools/render/page/payload.h"

struct verdicts {
    struct leak_study *heap, *mappings;
    const char *mapped_type; // the one that is judged, or NULL
};

// False when memory runs out. Either way they need verdicts_end.
bool verdicts_begin(struct verdicts *verdicts, const char *mapped_type);
void verdicts_end(struct verdicts *verdicts);

// Passes over a dump that says nothing about leaks, such as a peak.
void verdicts_add_dump(struct verdicts *verdicts, const struct profile *profile,
                       struct namer *namer);

// Call it once, after the last dump. NULL if memory has run out.
json_t *verdicts_pack(struct verdicts *verdicts, struct payload *payload);
