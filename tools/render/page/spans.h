// One sample type through a series of dumps. What stays the same from one dump to the next is kept
// once, as a span from the first dump that holds it to the last. The spans that cover a dump add
// up to it, and those that cover only one of two are what came or went in between. So the page
// can compare any two dumps, and is no larger than the dumps are. tools/render/web/sides.js reads
// them.
#pragma once

#include "tools/analysis/stats/estimate.h"
#include "tools/render/page/payload.h"

enum span_mark {
    SPAN_HAS_BIRTHS = 1, // so it is the same picks in each of its dumps, whose noise cancels
    // In a service: it was there in its process's first dump, or still there in its last.
    SPAN_CAME_WITH_PROCESS = 2,
    SPAN_LEFT_WITH_PROCESS = 4,
};

// One sample's part of a site's amount. It stays open for as long as each new dump has it too.
struct portion {
    uint32_t site;
    uint32_t first_dump;
    uint32_t previous; // the span that it was in under another site, plus 1; or 0
    uint32_t pid;      // of the service's process that allocated it; 0 if it was inherited
    uint32_t marks;
    bool is_matched;
    int64_t born; // tells one live allocation from another; 0 for a sample that is a total
    int64_t amount;
    struct noise noise;
};

typedef ARRAY(struct portion) portion_list;

// A zeroed one is empty.
struct spans {
    portion_list open; // those of the last dump so far
    u32_column pids;   // its processes, sorted
    uint32_t dump_count;
    // The spans that have ended, in columns. `first` and `last` number dumps.
    u32_column site, first, last, previous, pid, marks;
    f64_column amount;
    f32_column noise; // the three numbers of a `struct noise` for each span
};

// How a dump is related to the one before it.
enum succession {
    FOLLOWS_NOTHING,
    FOLLOWS_IN_RUN,     // a sample with the same birth in both is the same allocation
    FOLLOWS_IN_SERVICE, // that too, and processes may have come or gone
};

// `sites` has the site of each sample.
void spans_add_dump(struct spans *spans, const struct measure *measure, const uint32_t *sites,
                    enum succession succession);

// Call it once, after the last dump.
json_t *spans_pack(struct spans *spans, struct payload *payload);
void spans_end(struct spans *spans);
