// The text and JSON of `heaptally leaks`.
#pragma once

#include <stdio.h>

#include "tools/analysis/answers/leaks.h"
#include "tools/cli/shared_flags.h"

void print_leaks(const struct leaks_answer *answer, struct report_form form, FILE *out);
