// Copies stacks and labels from one profile after another into a sum, which holds each only once.
// Addresses are compared within their mappings, so it does not matter where a module was loaded.
#pragma once

#include "dump/profile/hash_index.h"
#include "dump/profile/profile.h"

// Starts zeroed, but for `sum`. Running out of memory sets the sum's `out_of_memory`.
struct merge_tables {
    struct profile *sum;
    struct hash_index mappings, locations, stacks, samples;

    const struct profile *source;
    ARRAY(uint32_t) copied_locations; // for each of the source's, the sum's or PROFILE_NONE
    ARRAY(uint32_t) frames;           // these three hold what is being looked up
    ARRAY(struct profile_line) lines;
    ARRAY(struct profile_label) labels;
};

void merge_tables_set_source(struct merge_tables *tables, const struct profile *source);

profile_text merge_tables_text(struct merge_tables *tables, profile_text in_source);

// The sum's sample with the same stack and labels, which starts at zero if it is new. Labels that
// tell one allocation from another are left out. PROFILE_NONE when memory runs out.
uint32_t merge_tables_sample(struct merge_tables *tables, const struct profile_sample *in_source);

void merge_tables_end(struct merge_tables *tables);
