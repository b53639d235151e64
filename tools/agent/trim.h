// Fits a profile within a store's limits, and keeps every total as it was.
#pragma once

#include "tools/agent/export.h"

struct profile_limits {
    uint64_t samples;
    uint64_t unpacked_bytes;
    size_t label_sets; // a store makes a series of each
};

// The lightest label sets lose their labels, and the lightest rows become one "[other]" stack.
// `sites` stays as it is. Returns false when memory runs out.
bool export_trimmed(const struct sites *sites, const struct export_form *form,
                    const struct profile_limits *limits, struct encoded *file);
