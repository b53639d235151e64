// The report of `heaptally diff`.
#pragma once

#include "tools/analysis/answers/diff.h"
#include "tools/cli/shared_flags.h"
#include "tools/render/json.h"

struct diff_report {
    const struct diff_answer *answer;
    struct row_limit limit;
    json_t *stacks; // with the naming's `traces`: as find_stacks_of_rows leaves it
};

struct diff_report diff_report_of(const struct diff_answer *answer, struct row_limit limit);
void diff_report_end(struct diff_report *report);

// What a message calls one of the comparison's rows.
const char *diff_row_name(const struct diff_report *report, const struct change *row);

void print_diff_report(const struct diff_report *report, FILE *out);
json_t *json_diff_report(const struct diff_report *report);
