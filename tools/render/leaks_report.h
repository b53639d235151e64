// The output of `heaptally leaks`. These die when memory runs out.
#pragma once

#include "tools/analysis/leaks/leaks.h"
#include "tools/cli/shared_flags.h"
#include "tools/render/caveats.h"

// One dump of a study. Only each process's latest keeps its profile and namer; others have NULL.
struct studied_dump {
    const char *name;
    struct profile *profile;
    struct namer *namer;
};

struct leaks_output {
    const struct leak_report *report;
    ARRAY(struct studied_dump) dumps; // by the study's numbers
    struct caveats caveats;
    const struct naming *naming;
    const char *type; // the column that was judged
    struct row_limit limit;
};

void print_leaks(const struct leaks_output *output, FILE *out);
json_t *json_leaks(const struct leaks_output *output);
