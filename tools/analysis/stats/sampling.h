// What a profile's columns are, and how they were sampled. Nothing here prints or exits.
#pragma once

#include "dump/profile/kinds.h"
#include "tools/base/failure.h"

#include <string.h>

// One column of a profile.
struct measure {
    const struct profile *profile;
    size_t type;
    struct kind kind;
    const char *name, *unit; // as the profile spells them
    bool is_bytes;
    bool is_cumulative; // it only grows while a process runs
    bool is_peak;
    // False for a sampled peak, which is the maximum of a noisy figure, and for a kind whose
    // sampling is unknown.
    bool has_intervals;
    // The coarsest that was in force, in bytes or in nanoseconds; 0 if every figure is exact.
    double rate;
    size_t objects_type; // the column that counts the objects of a column of bytes, or NO_TYPE
};

struct measure measure_of(const struct profile *profile, size_t type);

// Finds a column by its name, or the profile's default one for NULL. The message names no file.
bool choose_measure(const struct profile *profile, const char *name, struct measure *measure,
                    struct failure *failure);

// Whether the rate is in the column's own unit, so that one more sample would add that much.
static inline bool steps_by_rate(const struct measure *measure) {
    return measure->is_bytes || strcmp(measure->unit, "nanoseconds") == 0;
}

// The mean size of the objects behind a sample's bytes, or 0 if it is not known.
double mean_object_size(const struct measure *measure, size_t sample);

// Sets every variance from the period and each sample's mean size, for a file that carries none.
void estimate_variances(struct profile *profile);
