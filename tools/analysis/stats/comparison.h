// Compares two profiles row by row, by name, and tells real changes from sampling noise.
// docs/internals/statistics.md explains how. Nothing here prints or exits.
#pragma once

#include "tools/analysis/names/callers.h"
#include "tools/analysis/stats/estimate.h"

// How much finer a rate the advice on small changes is worked out for.
#define FINER_RATE_FACTOR (1.0 / 16)

struct change {
    const char *name; // NULL in the total
    int64_t before, after;
    struct estimate delta;
    struct interval interval; // 95%
    bool is_significant;      // allowing for how many rows there are
    double least_growth;      // the interval's lower end, likewise allowing for that
    bool turns_over;          // some samples came and others went
    // The least change that would likely be significant: as sampled, and at the finer rate.
    double detectable, detectable_if_finer;
    struct chain callers; // of the change
    bool is_recycled;     // most of `after` is: see recycling.h
};

struct comparison {
    bool is_paired; // both are dumps of one run, so what they share cancels exactly
    struct change total;
    double detectable_in_new_row; // as `detectable`, for a row that has no sample on either side
    ARRAY(struct change) rows;    // the significant ones first, then the largest change
    struct string_table names;    // holds the text
};

// Whether both are dumps of one run, so that a sample that is in both is the same pick.
bool can_pair(const struct profile *a, const struct profile *b);
// Equal for profiles that can be paired, and 0 for one that pairs with none.
uint64_t pairing_key(const struct profile *profile);

// Picks the same column in both: `type`, or the default for NULL. The message names no file, and
// `*is_before_at_fault` says which it is about.
bool choose_measures(const struct profile *before, const struct profile *after, const char *type,
                     struct measure measures[2], bool *is_before_at_fault, struct failure *failure);

void compare_profiles(const struct measure *before, const struct measure *after,
                      const struct naming *naming, struct comparison *comparison);
void comparison_end(struct comparison *comparison);
