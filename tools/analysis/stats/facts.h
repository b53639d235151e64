// Reads the facts of a profile that may be damaged, or that another tool has merged. pprof keeps
// every input's facts when it merges profiles. Nothing here allocates, prints or exits.
#pragma once

#include "dump/profile/profile.h"

// NULL unless the profile states the fact exactly once.
const char *sole_fact(const struct profile *profile, const char *key);
bool is_merged_by_pprof(const struct profile *profile);

// Whether some time was spent at rate 0, or samples were dropped. No interval allows for either.
bool misses_allocations(const struct profile *profile);
// By how much the process's anonymous memory, less heaptally's, has grown since heaptally was
// attached to it. NAN if it was not, or if that is not known.
double growth_since_attach(const struct profile *profile);
// Whether a warning is the one of a profile that has no samples at all. It is false of a report or
// a sum that also has other profiles.
bool says_nothing_was_sampled(const char *warning);

// The first fact with this key, or `absent` unless that is a whole number from 0 to INT64_MAX.
int64_t count_fact(const struct profile *profile, const char *key, int64_t absent);
// The same, with NAN for `absent`.
double number_fact(const struct profile *profile, const char *key);
