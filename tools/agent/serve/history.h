// The profiles behind the live page, bounded in number and in memory. When it is full it thins
// itself out, so that it still spans the whole time.
#pragma once

#include "dump/profile/profile.h"

struct kept_moment {
    struct profile *profile;
    char *name;     // of its file, or NULL for a snapshot
    uint32_t stamp; // a checksum of that file's path and date
    uint64_t pin;   // 0, or its place in the order in which readers last asked to keep moments
};

struct page_history {
    ARRAY(struct kept_moment) moments; // the oldest first
    size_t limit;
    uint64_t edition; // changes with the contents
    uint64_t last_pin;
};

// Takes the profile over, and copies the name.
void history_add(struct page_history *history, struct profile *profile, const char *name,
                 uint32_t stamp);
void history_remove(struct page_history *history, size_t index);
void history_clear(struct page_history *history);

// Spares a moment that a reader has chosen from being thinned out. `id` is the page's name for it:
// its time in milliseconds, and after a dot how many earlier ones have that time too.
void history_pin(struct page_history *history, const char *id);
