// Sums of sampled values, and intervals for them. docs/internals/statistics.md explains the method.
// These are pure functions.
#pragma once

#include "tools/analysis/stats/sampling.h"

#include <stdlib.h>

#define Z_95 1.959964 // standard errors on either side of a 95% interval

// The sampling noise in a sum of values of one sign.
struct noise {
    double variance;
    // Both are sums over samples, each weighted by its variance.
    double weighted_step; // of what one more pick would add, beyond the object itself
    double weighted_size; // of the size of the objects
};

// A zeroed one is the empty sum.
struct estimate {
    int64_t amount;
    struct noise gains, losses;
};

// NAN at both ends if there is none.
struct interval {
    double low, high;
};

// One sample's value, as an estimate.
struct estimate estimate_of(const struct measure *measure, size_t sample);
// The sum of all samples.
struct estimate estimate_total(const struct measure *measure);

// Both take the two as independent.
void estimate_add(struct estimate *sum, const struct estimate *part);
void estimate_subtract(struct estimate *sum, const struct estimate *part);

// What a cumulative total gained between two moments of one run. The earlier noise cancels.
struct estimate estimate_increase(const struct estimate *earlier, const struct estimate *later);

// The 95% interval of a sum of one profile's samples.
struct interval estimate_interval(const struct estimate *estimate, const struct measure *measure);

// The interval of `after` less `before`, at `z` standard errors.
struct interval change_interval(const struct estimate *change, const struct measure *before,
                                const struct measure *after, double z);

// How far above a sum the truth may be, if the sum has this variance and comes in steps of this
// size. It is the exact Poisson limit at `z` standard errors, and is not 0 even if nothing was
// sampled.
double poisson_margin(double variance, double step, double z);

// The `z` at which pure noise puts 0 outside any of `rows` intervals less than 1 time in 20.
double significance_z(size_t rows);

// The least true change that would be found significant 4 times in 5, given the turnover that
// `change` shows, had the sampling rate been `rate_factor` times what it was.
double detectable_change(const struct estimate *change, const struct measure *measure, double z,
                         double rate_factor);

// For sorting: negative if `a` is the larger, signs aside.
static inline int larger_first(int64_t a, int64_t b) {
    return (llabs(a) < llabs(b)) - (llabs(a) > llabs(b));
}
