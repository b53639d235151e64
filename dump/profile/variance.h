// Carries a profile's variances through a pprof file, which has no field for them.
//
// A sample with the `born` label is a "draw": one picked allocation, whose variances follow from
// its size and weight. All others that are not 0 go into one hidden comment:
//
//     #variance=CHECKSUM GAP:BITS GAP:BITS ...
//
// All are in hex. GAP counts the values, sample by sample, since the last entry; BITS is the upper
// half of the variance as an IEEE double. CHECKSUM covers the entries and every sample's values, so
// a file that another tool has merged, filtered or reordered is not misread.
#pragma once

#include "dump/profile/profile.h"

#define VARIANCE_NOTE_PREFIX "#variance="

// The variance of one draw that stands for `weight` where the truth is `size`: 1 for objects.
static inline double variance_of_draw(double weight, double size) {
    return weight > size ? weight * (weight - size) : 0;
}

// The comment, as it is made. Start with zeros.
struct variance_note {
    ARRAY(char) text; // the caller frees the items
    size_t gap;
    uint64_t checksum;
};

// Adds the samples that the profile has now. False when memory runs out.
bool variance_note_add(struct variance_note *note, const struct profile *profile);

// Returns the comment, which is the note's text. NULL when memory runs out.
char *variance_note_finish(struct variance_note *note);

// Sets every variance from a comment. False, with nothing changed, if it is not this profile's.
bool variance_restore(struct profile *profile, const char *note);
