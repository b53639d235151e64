// What every answer about one profile starts from: a column, before and after the filters.
//
// Each question in this folder is a call that fills in an answer, which needs its _end whatever the
// result. It filters the profile in place. The profile and the question must outlast the answer.
#pragma once

#include "tools/analysis/filter/filter.h"
#include "tools/analysis/stats/caveats.h"
#include "tools/analysis/stats/estimate.h"

struct selection {
    const char *name; // what messages call the profile
    struct measure measure;
    struct estimate total;   // of what the filters have left
    int64_t whole;           // before them
    int64_t whole_magnitude; // the same with every value taken as positive, as pprof does
    struct caveats caveats;
    size_t own_warning_count; // the first warnings are the profile's own
};

// Two steps, between which the profile is still whole. `type` is NULL for the profile's default.
bool selection_begin(struct selection *selection, const struct profile *profile, const char *name,
                     const char *type, struct failure *failure);
bool selection_filter(struct selection *selection, struct profile *profile,
                      const struct filter *filter, struct failure *failure);
void selection_end(struct selection *selection);
