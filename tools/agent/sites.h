// A heap profile as profile stores want it: one row for each stack and set of text labels, with no
// numeric labels. These functions allocate, and return false when memory runs out.
#pragma once

#include "dump/profile/kinds.h"

// The keys hold for a whole run, because a ledger never renumbers its frames.
struct site_tally {
    uint64_t stack_key;
    uint64_t labels_key; // 0 for no labels; fewer labels sort first
    int64_t amounts[HEAP_TYPE_COUNT];
};

struct site {
    struct site_tally tally;
    struct profile_sample sample; // its numeric labels are to be ignored
};

struct sites {
    struct profile *profile;
    ARRAY(struct site) rows; // in the order of their keys
};

// The tallies of an earlier moment, in the order of their keys. free(items) ends one.
typedef ARRAY(struct site_tally) baseline;

// Another tool's file, or a peak, may lack some of the four types. Those are 0 in every row, and
// must be left out of whatever is made of the rows.
bool has_heap_type(const struct profile *profile, enum heap_type type);
// Whether the profile has any of the four.
bool is_heap_profile(const struct profile *profile);

// Takes the profile over. `sites` needs sites_end whatever the result.
bool sites_gather(struct sites *sites, struct profile *profile);
void sites_end(struct sites *sites);

// Restores the order after rows were added or changed, and sums those with equal keys.
void sites_merge(struct sites *sites);

// For qsort and bsearch, on anything that starts with a tally.
int compare_site_keys(const void *left, const void *right);

int64_t sites_total(const struct sites *sites, enum heap_type type);

// Replaces the contents of `tallies` with those of the rows.
bool sites_remember(const struct sites *sites, baseline *tallies);

// Leaves in alloc_* what was allocated since `before`. That is never negative, and counts nothing
// again when a ledger has folded the totals of spent labels into their stack's unlabelled row.
void sites_subtract_allocated(struct sites *sites, const baseline *before);
// Leaves in inuse_* the change since `before`.
void sites_subtract_live(struct sites *sites, const baseline *before);
