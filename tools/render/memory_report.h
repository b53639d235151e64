// The account of resident memory in `heaptally info`: of one dump, or of two side by side.
#pragma once

#include "tools/analysis/stats/memory_account.h"

#include <jansson.h>
#include <stdio.h>

void print_memory(const struct memory_account *memory, FILE *out);
json_t *json_memory(const struct memory_account *memory);

// A line that one of the two lacks counts as 0 there.
void print_memory_change(const struct memory_account *before, const struct memory_account *after,
                         FILE *out);
json_t *json_memory_change(const struct memory_account *before, const struct memory_account *after);
