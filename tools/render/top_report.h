// The text and JSON of `heaptally top`.
#pragma once

#include <stdio.h>

#include "tools/analysis/answers/top.h"
#include "tools/cli/shared_flags.h"

void print_top(const struct top_answer *answer, struct report_form form, FILE *out);
