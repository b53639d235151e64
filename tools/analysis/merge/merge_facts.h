// Which facts of profiles are still true of their sum. merge_facts.c has the rule for each.
// Whatever a part could not see, the sum says that it cannot see either.
#pragma once

#include "dump/profile/profile.h"

// Starts zeroed, but for `is_service`.
struct merge_facts {
    bool is_service;                 // the parts are the processes of a service at one moment
    ARRAY(struct summed_fact) facts; // by the number of its key
    struct string_table keys, values, runs, warnings, type_warnings;
    uint64_t part_count, profile_count; // the second counts what was merged before, too
    uint64_t warnings_left_out;
    bool repeats_a_run, has_peak, has_ending, has_samples;
};

void merge_facts_add(struct merge_facts *facts, const struct profile *profile);
// Writes the facts into the sum, and frees them.
void merge_facts_end(struct merge_facts *facts, struct profile *sum);

// For a conversion that keeps few facts: copies those that say what the source could not see.
void copy_blind_spots(const struct profile *source, struct profile *copy);
