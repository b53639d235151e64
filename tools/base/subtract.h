// Subtracts an earlier reading of one process's sites from a later one, a column at a time.
//
// That takes more than pairing sites. When a ledger is short of room it reuses the record of a
// label set with nothing live, and that set's totals move to the stack's unlabelled site. So only
// the total of a whole stack is sure never to fall.
#pragma once

#include "dump/profile/array.h"

#include <stdint.h>

// Both hold for a whole run, because a ledger never renumbers its frames.
struct site_key {
    uint64_t stack;
    uint64_t labels; // 0 for no labels; sets with fewer labels sort first
};

// Keys are saved between runs of `push`, so these functions are part of that file's format.
uint64_t stack_key_of(const uint32_t *frames, size_t count);
// Adds a label to a key that started as 0. The order of the labels makes no difference.
struct labels_key {
    uint64_t sum, count;
};
void labels_key_add(struct labels_key *key, const char *name, const char *value);
uint64_t labels_key_value(struct labels_key key);

// For qsort and bsearch, on anything that starts with a site_key.
int compare_site_keys(const void *left, const void *right);

struct site_amount {
    struct site_key key;
    int64_t amount;
    double variance;
    size_t index; // the caller's, to find the site again
};

typedef ARRAY(struct site_amount) site_amounts;

// Leaves each site's change in `later`. Both lists get sorted, and of the sites with equal keys
// only one is left, with their sum. A column that `accumulates` gets no negative change, and
// nothing in it is counted again because it has moved.
void subtract_amounts(site_amounts *later, site_amounts *earlier, bool accumulates);
