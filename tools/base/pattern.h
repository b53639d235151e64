// Regular expressions, in a syntax that covers pprof's RE2. One thread may use one at a time.
#pragma once

#include "tools/base/failure.h"

enum match_extent { MATCH_ANYWHERE, MATCH_WHOLE };

// Returns NULL on failure.
struct pattern *pattern_new(const char *text, enum match_extent extent, struct failure *failure);
void pattern_free(struct pattern *pattern); // accepts NULL

// NULL matches nothing.
bool pattern_matches(struct pattern *pattern, const char *subject);

// Whether a match took too long, after which every answer has been "no". Accepts NULL.
bool pattern_gave_up(const struct pattern *pattern);
