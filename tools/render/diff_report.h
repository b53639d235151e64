// The report of `heaptally diff`.
#pragma once

#include "tools/analysis/stats/comparison.h"
#include "tools/cli/shared_flags.h"
#include "tools/render/caveats.h"
#include "tools/render/json.h"

struct diff_report {
    struct comparison comparison;
    struct measure measures[2]; // before and after
    const char *names[2];
    const struct naming *naming;
    struct row_limit limit;
    struct caveats caveats;
    json_t *stacks; // with the naming's `traces`: as find_stacks_of_rows leaves it
};

// Compares the two measures, and adds their profiles' warnings to the caveats.
void diff_report_compare_or_die(struct diff_report *report);
void diff_report_end(struct diff_report *report);

// What a message calls one of the comparison's rows.
const char *diff_row_name(const struct diff_report *report, const struct change *row);

void print_diff_report(const struct diff_report *report, FILE *out);
json_t *json_diff_report(const struct diff_report *report);
