// The text and JSON of `heaptally lifetimes`.
#pragma once

#include <stdio.h>

#include "tools/analysis/answers/lifetimes.h"
#include "tools/cli/shared_flags.h"

void print_lifetimes(const struct lifetimes_answer *answer, struct report_form form, FILE *out);
