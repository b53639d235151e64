// Fits a profile within a store's limits, and keeps every total as it was.
#pragma once

#include "dump/base/units.h"
#include "tools/agent/export.h"

#define STORE_MAX_SAMPLES 16000 // Pyroscope refuses a profile with more
// It also takes at most 2 MiB at once, unpacked, with the labels of the series.
#define STORE_MAX_BYTES (1900 * KIB)
// A tenant of Pyroscope may have 5,000 active series, and each label set of each process is one.
#define STORE_MAX_LABEL_SETS 100

struct profile_limits {
    uint64_t samples;
    uint64_t unpacked_bytes;
    size_t label_sets; // a store makes a series of each
    // Rows with alloc_* stay as they are, for a scraper that subtracts what it saw last. The caller
    // has seen to it that they fit.
    bool keeps_allocating_rows;
};

// The lightest label sets lose their labels, and the lightest rows become one "[other]" stack.
// `sites` stays as it is.
void export_trimmed(const struct sites *sites, const struct export_form *form,
                    const struct profile_limits *limits, struct encoded *file);
