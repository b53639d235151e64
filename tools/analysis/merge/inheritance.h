// Counts once what processes hold in common after a fork.
//
// A child's ledger starts as a copy of its parent's, so both show the same samples. Given the
// profiles of a service one by one, this takes out of each what an earlier one has shown. What the
// parent has freed since, or took with it when it ended, stays with the first child that holds it.
//
// A sampled object is known by its birth. Objects that were recorded exactly come merged, so they
// are compared by their number, for each stack and size: if two processes have freed different ones
// among those, the result is the larger of the two remainders and not their union.
#pragma once

#include "dump/profile/profile.h"
#include "tools/base/key_table.h"

// A zeroed one has seen no profile.
struct inheritance {
    ARRAY(struct heritable) heritables;
    ARRAY(struct counted_part) counted_parts;
    struct key_table keys; // of the heritables
    uint32_t profile_count;
};

// When the process started or was forked, since 1970; 0 if its profile does not say.
int64_t process_began_ns(const struct profile *profile);

// Profiles must come in the order of process_began_ns.
void inheritance_count_once(struct inheritance *inheritance, struct profile *profile);
void inheritance_end(struct inheritance *inheritance);

// Zeroes all that the process inherited, or only its totals that accumulate.
enum forgotten { FORGET_TOTALS, FORGET_EVERYTHING };
void forget_inherited(struct profile *profile, enum forgotten what);
