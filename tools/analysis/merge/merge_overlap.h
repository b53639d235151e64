// Corrects the error bounds of a sum of profiles that hold some of the same samples.
//
// Variances add up only where the samples were picked independently. But workers that were forked
// from one parent all hold the parent's samples, and so do successive dumps of one run. A sample
// that is counted n times brings n * n times its variance, not n times.
//
// Each profile is compared with the one before it alone, which bounds the memory. That is exact for
// a run's dumps in order of time, and for whatever neighbouring workers both still hold.
#pragma once

#include "dump/profile/profile.h"
#include "tools/base/key_table.h"

// The part of one value of the sum that comes from one live sample, or from one site's totals.
struct contribution {
    uint64_t value; // an index into the sum's values
    int64_t born;   // -1 for a site
    double variance;
    double earlier_variances; // summed over the profiles just before this one that had it too
    uint32_t earlier_count;
};

// One profile's contributions. Zeroed, it is empty.
struct overlap {
    ARRAY(struct contribution) contributions;
    struct key_table keys; // of the contributions
};

void overlap_add(struct overlap *overlap, uint64_t value, int64_t born, double variance);

// Adds twice the covariance with earlier profiles to the sum's variances. Both profiles descend
// from one heap; `is_same_run` says that they are of one process too.
void overlap_correct(struct overlap *current, const struct overlap *previous, bool is_same_run,
                     struct profile *sum);

void overlap_end(struct overlap *overlap);
