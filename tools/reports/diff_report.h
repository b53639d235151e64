// The report of `heaptally diff`.
#pragma once

#include "tools/analysis/stats/comparison.h"
#include "tools/cli/shared_flags.h"
#include "tools/output/json.h"

struct diff_report {
    struct comparison comparison;
    struct measure measures[2]; // before and after
    const char *names[2];
    const char *group_label; // or NULL
    struct row_limit limit;
};

void print_diff_report(const struct diff_report *report, FILE *out);
json_t *json_diff_report(const struct diff_report *report);
