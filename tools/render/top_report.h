// The report of `heaptally top`, for a profile from any source.
#pragma once

#include "tools/cli/shared_flags.h"

struct top_options {
    const char *type;
    struct row_limit limit;
    struct naming naming;
    struct filter filter;
    uint64_t least_age_ns, most_age_ns; // the second is UINT64_MAX for no bound
    bool by_cum, traces, json;
};

// Filters the profile, in place, and prints the report. Messages call the profile `name`.
void top_report_or_die(struct profile *profile, const char *name, const struct top_options *options,
                       FILE *out);
