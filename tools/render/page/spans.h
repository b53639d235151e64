// One sample type through a series of dumps. What stays the same from one dump to the next is kept
// once, as a span from the first dump that holds it to the last. The spans that cover a dump add
// up to it, and those that cover only one of two are what came or went in between. So the page
// can compare any two dumps, and is no larger than the dumps are.
#pragma once

#include "tools/analysis/stats/estimate.h"
#include "tools/render/page/payload.h"

// One sample's part of a site's amount. It stays open for as long as each new dump has it too.
struct portion {
    uint32_t site;
    uint32_t first_dump;
    int64_t born; // tells one live allocation from another; 0 for a sample that is a total
    int64_t amount;
    struct noise noise;
};

typedef ARRAY(struct portion) portion_list;

// A zeroed one is empty.
struct spans {
    portion_list open; // those of the last dump so far
    uint32_t dump_count;
    // The spans that have ended, in columns. `first` and `last` number dumps.
    u32_column site, first, last;
    f64_column amount;
    f32_column noise; // the three numbers of a `struct noise` for each span
};

// `sites` has the site of each sample. `is_paired` says that this dump and the one before it are
// of one run, so that a sample with the same birth in both is the same allocation.
void spans_add_dump(struct spans *spans, const struct measure *measure, const uint32_t *sites,
                    bool is_paired);

// Call it once, after the last dump.
json_t *spans_pack(struct spans *spans, struct payload *payload);
void spans_end(struct spans *spans);
