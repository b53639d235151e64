// The text and JSON of `check`.
#pragma once

#include "tools/render/holders_report.h"
#include "tools/scan/check/checker.h"

struct check_form {
    struct naming naming;
    struct row_limit limit;
    bool json, prints_suppressions;
};

// Returns whether anything was lost. The options' filter is not used.
bool check_report(const struct check *check, const suppression_list *suppressions,
                  const struct check_form *options, FILE *out);
