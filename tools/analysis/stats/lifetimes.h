// How long the objects of each row lived, and their sizes. Nothing here prints or exits.
#pragma once

#include "tools/analysis/names/callers.h"
#include "tools/analysis/stats/estimate.h"

// The objects whose lifetimes, or sizes, lie within one factor of four.
struct histogram_bar {
    int64_t low, high; // the extremes that were seen. For lifetimes, these are means of cells
    int64_t objects;
};

typedef ARRAY(struct histogram_bar) histogram; // in rising order

struct lifetime_row {
    const char *name; // the namer's
    struct chain callers;
    struct estimate allocations;
    int64_t freed, temporary;
    // Both are shares of the allocations. A window may free more than it allocates, and they are
    // then shares of what it freed.
    double temporary_share, freed_share;
    double median_ns;    // within which half were freed; NAN if half have not been
    histogram lifetimes; // of freed objects
    histogram sizes;     // of freed and live ones
};

typedef ARRAY(struct lifetime_row) lifetime_rows;

// With fewer samples than this, a share can be off by more than 20 points.
#define FEWEST_SAMPLES_FOR_SHARES 25
bool has_few_samples(const struct lifetime_row *row);

// False for a profile that holds none: a peak, an older release's or another tool's.
bool has_lifetimes(const struct profile *profile);

// The rows with the most allocations come first.
void find_lifetime_rows(const struct profile *profile, struct namer *namer, lifetime_rows *rows);
void lifetime_rows_end(lifetime_rows *rows);

// The time over which the allocations were made, or NAN, as for a merged profile.
double allocating_time_ns(const struct profile *profile);
