// Which of the profiles' facts are still true of their sum. A fact that is not named here belongs
// to one process or one moment, and is dropped.
#pragma once

#include "dump/profile/profile.h"

// Starts zeroed.
struct merge_facts {
    struct string_table names, runs, warnings, type_warnings;
    uint32_t program, host;                   // in `names`; 0 unless every profile has the same one
    uint64_t finest_rate, coarsest_rate;      // 0 unless every profile gave them
    uint64_t cpu_used_ns, cpu_unexplained_ns; // of the recordings that gave them
    uint64_t profile_count, warnings_left_out;
    bool was_unsampled, repeats_a_run, has_peak, has_samples;
};

// False when memory runs out.
bool merge_facts_add(struct merge_facts *facts, const struct profile *profile);
// Writes the facts into the sum, and frees them.
void merge_facts_end(struct merge_facts *facts, struct profile *sum);
