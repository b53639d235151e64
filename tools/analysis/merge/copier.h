// Copies stacks and labels from one profile after another into a copy, which holds each only once
// and nothing that is unused. Addresses are compared within their mappings, so it does not matter
// where a module was loaded: in the copy it lies where it was first seen.
#pragma once

#include "dump/profile/hash_index.h"
#include "dump/profile/profile.h"

#define FRAME_OTHER "[other]" // see copy_rules.for_stores

enum kept_labels {
    KEEP_SHARED_LABELS, // all but those that tell one allocation or process from another
    KEEP_TEXT_LABELS,
    KEEP_ALL_LABELS,
};

struct copy_rules {
    enum kept_labels labels;
    // Stores refuse text that is not UTF-8, and draw nothing for a frame with no name. So text is
    // made valid, such a frame is named module+0xoffset, and an empty stack becomes FRAME_OTHER.
    bool for_stores;
};

// Starts zeroed, but for `copy` and `rules`. The copy's types are added before the first sample.
// Running out of memory sets the copy's `out_of_memory`.
struct copier {
    struct profile *copy;
    struct copy_rules rules;
    struct hash_index mappings, locations, stacks, samples;

    const struct profile *source;
    ARRAY(uint32_t) copied_locations; // for each of the source's, the copy's or PROFILE_NONE
    ARRAY(uint32_t) frames;           // these three hold what is being looked up
    ARRAY(struct profile_line) lines;
    ARRAY(struct profile_label) labels;
};

void copier_set_source(struct copier *copier, const struct profile *source);

profile_text copier_text(struct copier *copier, profile_text in_source);

// The copy's sample with the same stack and labels, whose values start at zero if it is new.
// PROFILE_NONE when memory runs out.
uint32_t copier_sample(struct copier *copier, const struct profile_sample *in_source);

// Leaves the copy to the caller.
void copier_end(struct copier *copier);
