// Finds the rows whose line may be innocent, because Python recycles their objects.
#pragma once

#include "dump/profile/heap_profile.h"
#include "tools/analysis/names/names.h"

// The key for is_recycled_sample. Rows that are the values of a label blame no line, and get none.
static inline profile_text recycled_key(const struct profile *profile, const struct namer *namer) {
    return namer_groups_by_label(namer) ? PROFILE_NONE
                                        : profile_find_string(profile, LABEL_RECYCLED);
}

static inline bool is_recycled_sample(const struct profile *profile, size_t sample,
                                      profile_text key) {
    const struct profile_label *label =
        key == PROFILE_NONE ? NULL : profile_find_label(profile, sample, key);
    return label && !label->text; // a label of the program's own has text
}

static inline bool is_mostly_recycled(int64_t recycled, int64_t whole) {
    return recycled > 0 && recycled > whole / 2;
}
