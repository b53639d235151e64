// The profiles behind the live page, bounded in number and in memory. When it is full it thins
// itself out, so that it still spans the whole time.
#pragma once

#include "dump/profile/profile.h"

struct moment {
    struct profile *profile;
    char *name; // of its file, or NULL
};

struct history {
    ARRAY(struct moment) moments; // the oldest first
    size_t limit;
    uint64_t edition; // changes with the contents
};

// Takes the profile over, and copies the name. Without memory for it, the moment is left out.
void history_add(struct history *history, struct profile *profile, const char *name);
void history_clear(struct history *history);
