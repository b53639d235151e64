// The text and JSON of `heaptally lifetimes`.
#pragma once

#include "tools/cli/shared_flags.h"

#include <stdio.h>

struct lifetimes_options {
    struct row_limit limit;
    struct naming naming;
    struct filter filter;
    bool json, by_temporary;
};

// Filters the profile, which messages call `name`, and reports on what is left.
void lifetimes_report_or_die(struct profile *profile, const char *name,
                             const struct lifetimes_options *options, FILE *out);
