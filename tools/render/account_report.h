// The text and JSON of `heaptally info`: what a profile is of, and where resident memory is.
#pragma once

#include <stdio.h>

#include "tools/analysis/answers/account.h"

// With a `before`, it shows how each figure has changed.
void print_account(const struct account_answer *before, const struct account_answer *after,
                   bool json, FILE *out);
