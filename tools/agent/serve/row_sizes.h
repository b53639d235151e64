// Keeps an upper bound on the bytes that a growing set of rows takes in a pprof file, unpacked.
#pragma once

#include "dump/profile/profile.h"

typedef ARRAY(bool) counted_items;

// A zeroed one has no rows.
struct row_sizes {
    uint64_t bytes;
    counted_items locations, functions, strings; // which rows share, so that each counts once
};

// Every call must be given the same profile, which may have grown meanwhile.
void row_sizes_add(struct row_sizes *sizes, const struct profile *profile, uint32_t sample);
void row_sizes_end(struct row_sizes *sizes);
