// Turns a snapshot into a heap profile with function names. It allocates and reads files.
#pragma once

#include "dump/ledger/snapshot.h"
#include "dump/symbols/symbols.h"

struct profile_request {
    const char *reason; // for FACT_REASON
    bool peak;          // the heap at its high-water mark, and not as it is
    struct symbol_search search;
};

// Returns NULL when memory runs out. The profile's locations are numbered as the snapshot's
// frames are, and its frame pool is the snapshot's, so a site's span holds in both.
struct profile *snapshot_profile(const struct snapshot *snapshot,
                                 const struct profile_request *request);

// Two steps of that, for a ledger that is read in parts. The first gives a profile with only its
// types, or NULL. The second replaces the profile's samples with those of a snapshot.
struct profile *snapshot_profile_begin(const struct snapshot *snapshot, bool peak);
void snapshot_set_samples(const struct snapshot *snapshot, bool peak, struct profile *profile);
// The last step, after the locations: adds the samples of pinned_space that have no stack.
void snapshot_add_unexplained(const struct snapshot *snapshot, struct profile *profile);
