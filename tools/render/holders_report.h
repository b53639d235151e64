// The text and JSON of `holders`, and the parts of them that `check` and `leaks` use too.
#pragma once

#include "tools/analysis/stats/holdings.h"
#include "tools/cli/shared_flags.h"
#include "tools/render/json.h"

struct holders_options {
    struct naming naming;
    struct filter filter;
    struct row_limit limit;
    bool json;
};

// The profile has holder labels and is not yet filtered. Messages call it `name`.
void holders_report_or_die(struct profile *profile, const char *name,
                           const struct holders_options *options, FILE *out);

// The rows of that report's JSON, all of them.
json_t *json_holder_rows(const struct profile *profile, const struct naming *naming);

// An object with the sums, the holders, the doubts, and holding_text as its `summary`.
json_t *json_holding(const struct holding *holding);
// "lost, in cycles", or "held, likely by g_service -> Cache (97%)". The caller frees the text,
// which is untrusted.
char *holding_text(const struct holding *holding);
