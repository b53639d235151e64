// The answer of `why`, as text or JSON.
#pragma once

#include "tools/analysis/answers/why.h"
#include "tools/render/json.h"

void print_why(const struct why_answer *answer, bool as_json, FILE *out);
json_t *json_why(const struct why_answer *answer);

// The first line of the text, and its sentence on the peak, which may be NULL. The caller frees
// them.
char *why_heading(const struct why_answer *answer);
char *why_peak_sentence(const struct why_answer *answer);
