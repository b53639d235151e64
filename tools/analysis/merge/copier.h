// Copies stacks and labels from one profile after another into a copy, which holds each only once
// and nothing that is unused. Addresses are compared within their mappings, so it does not matter
// where a module was loaded: in the copy it lies where it was first seen.
#pragma once

#include "dump/profile/profile.h"
#include "tools/base/key_table.h"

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

struct copier {
    struct profile *copy;
    struct copy_rules rules;
    struct key_table mappings, locations, samples; // numbered as in the copy
    struct key_table stacks;
    ARRAY(struct profile_span) copied_stacks; // by the numbers of `stacks`
    const struct profile *source;
    ARRAY(uint32_t) copied_locations; // for each of the source's, the copy's or PROFILE_NONE
    // These hold what is being looked up.
    ARRAY(uint64_t) key;
    ARRAY(uint32_t) frames;
    ARRAY(struct profile_line) lines;
    ARRAY(struct profile_label) labels;
};

void copier_set_source(struct copier *copier, const struct profile *source);

profile_text copier_text(struct copier *copier, profile_text in_source);

// The copy's sample with the same stack and labels, whose values start at zero if it is new.

uint32_t copier_sample(struct copier *copier, const struct profile_sample *in_source);

// Leaves the copy to the caller.
void copier_end(struct copier *copier);
