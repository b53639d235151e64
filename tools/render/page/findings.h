// What the page says of its dumps besides their stacks. tools/render/web/data.js gives the shapes.

#pragma once

#include "tools/analysis/answers/why.h"
#include "tools/analysis/stats/coverage.h"
#include "tools/render/page/page.h"
#include "tools/render/page/payload.h"

// What a dump's description needs to know of the page's other dumps.
struct dump_context {
    size_t series;          // the same in dumps that can be paired
    struct residence first; // of the first dump of that series
    size_t judgement;       // the number of its run's
};

// Its name, time, facts, warnings, resident memory and processes, and what a scan found in it.
json_t *describe_dump(const struct page_dump *dump, const struct dump_context *context,
                      struct namer *namer);

// Null if it would only repeat the table of functions. `profile` is the one that it is about.
json_t *describe_answer(const struct why_answer *answer, const struct profile *profile);

// How long the objects of the rows that allocate most often have lived.
json_t *describe_lifetimes(const struct profile *profile, const struct naming *naming);
