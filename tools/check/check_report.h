// The text and JSON of `check`.
#pragma once

#include "tools/check/checker.h"
#include "tools/reports/holders_report.h"

// Returns whether anything was lost. The options' filter is not used.
bool check_report(const struct check *check, const suppression_list *suppressions,
                  const struct holders_options *options, FILE *out);
