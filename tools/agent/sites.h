// A heap profile as profile stores want it: one row for each stack and set of text labels, with no
// numeric labels.
#pragma once

#include "dump/profile/kinds.h"
#include "tools/analysis/merge/copier.h"
#include "tools/base/subtract.h"

// `push` saves these between its runs, so the layout is part of that file's format.
struct site_totals {
    struct site_key key;
    int64_t amounts[HEAP_TYPE_COUNT];
};

struct site {
    struct site_totals totals;
    struct profile_sample sample; // its numeric labels are to be ignored
};

struct sites {
    struct profile *profile;
    ARRAY(struct site) rows; // in the order of their keys
};

// The totals of an earlier moment, in the order of their keys. free(items) ends one.
typedef ARRAY(struct site_totals) baseline;

// Another tool's file, or a peak, may lack some of the four types. Those are 0 in every row, and
// must be left out of whatever is made of the rows.
bool has_heap_type(const struct profile *profile, enum heap_type type);
// Whether the profile has any of the four.
bool is_heap_profile(const struct profile *profile);

// A row has a slot for each of the four. A recording of time fills them with its own columns, in
// order. The second returns the profile's column for a slot, or NO_TYPE.
bool is_time_profile(const struct profile *profile);
size_t column_in_slot(const struct profile *profile, enum heap_type slot);

// Takes the profile over. To keep the profile, free
// only `rows.items`.
void sites_gather(struct sites *sites, struct profile *profile);
void sites_end(struct sites *sites);

// A profile with Go's four columns, no samples, and the times, period and facts of `model`, which
// may be NULL.
struct profile *heap_profile_like(const struct profile *model);
// Adds a row of the copier's source to a copy that heap_profile_like has made. Returns the copy's
// sample.
uint32_t site_add_to(struct copier *copier, const struct site *row);

// Restores the order after rows were added or changed, and sums those with equal keys.
void sites_merge(struct sites *sites);

int64_t sites_total(const struct sites *sites, enum heap_type type);

// Replaces the contents of `totals` with those of the rows.
void sites_remember(const struct sites *sites, baseline *totals);

// Leaves in alloc_* what was allocated since `before`. That is never negative.
void sites_subtract_allocated(struct sites *sites, const baseline *before);
// Leaves in inuse_* the change since `before`.
void sites_subtract_live(struct sites *sites, const baseline *before);
