// The text and JSON of `holders`, and the parts of them that `check` and `leaks` use too.
#pragma once

#include "tools/analysis/answers/holders.h"
#include "tools/analysis/stats/holdings.h"
#include "tools/cli/shared_flags.h"
#include "tools/render/json.h"

void print_holders(const struct holders_answer *answer, struct report_form form, FILE *out);

// The rows of that report's JSON, all of them.
json_t *json_holder_rows(const struct holders_answer *answer);

// An object with the sums, the holders, the doubts, and holding_text as its `summary`.
json_t *json_holding(const struct holding *holding);
// "lost, in cycles", or "held, likely by g_service -> Cache (97%)". The caller frees the text,
// which is untrusted.
char *holding_text(const struct holding *holding);
