// Finds the call chain that accounts for most of each row. Nothing here prints or exits.
#pragma once

#include "tools/analysis/names/names.h"

#define CHAIN_MAX 8

struct chain {
    size_t count;
    const char *names[CHAIN_MAX]; // the row's heaviest caller, then that one's, and so on
    float shares[CHAIN_MAX];      // of the row, that came through the chain up to each
};

// Names are numbered below `name_count`.
struct callers *callers_new(size_t name_count);
void callers_free(struct callers *callers); // accepts NULL

// Counts a stack towards the row of its first name.
void callers_add(struct callers *callers, struct named_stack stack, int64_t weight);

// Call it once for a row. In a row whose weights are negative on balance, the heaviest caller is
// the most negative. Names are numbered as the strings of `names`.
struct chain callers_chain(struct callers *callers, uint32_t row, const struct string_table *names);
