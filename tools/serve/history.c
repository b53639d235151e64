#include "tools/serve/history.h"

#include "dump/base/units.h"

#include <stdlib.h>
#include <string.h>

#define MAX_BYTES (128 * MIB)

#define ARRAY_BYTES(array) ((array).capacity * sizeof *(array).items)

static size_t bytes_in(const struct history *history) {
    enum { USUAL_STRING_BYTES = 64 };
    size_t bytes = 0;
    ARRAY_EACH (moment, history->moments) {
        const struct profile *profile = moment->profile;
        bytes += ARRAY_BYTES(profile->samples) + ARRAY_BYTES(profile->values) +
                 ARRAY_BYTES(profile->frames) + ARRAY_BYTES(profile->labels) +
                 ARRAY_BYTES(profile->locations) + ARRAY_BYTES(profile->functions) +
                 profile_string_count(profile) * USUAL_STRING_BYTES;
    }
    return bytes;
}

// The one whose loss leaves the smallest gap. The first goes last, and the newest never.
static size_t least_missed(const struct history *history) {
    const struct moment *moments = history->moments.items;
    size_t least = 0;
    uint64_t least_gap_ns = UINT64_MAX;
    for (size_t i = 1; i + 1 < history->moments.count; i++) {
        uint64_t gap_ns =
            (uint64_t)moments[i + 1].profile->time_ns - moments[i - 1].profile->time_ns;
        if (gap_ns < least_gap_ns) {
            least = i;
            least_gap_ns = gap_ns;
        }
    }
    return least;
}

static void remove_moment(struct history *history, size_t index) {
    struct moment *moment = &history->moments.items[index];
    profile_free(moment->profile);
    free(moment->name);
    memmove(moment, moment + 1, (--history->moments.count - index) * sizeof *moment);
    history->edition++;
}

void history_add(struct history *history, struct profile *profile, const char *name) {
    struct moment *added = ARRAY_EXTEND(history->moments, 1);
    if (!added) {
        profile_free(profile);
        return;
    }
    *added = (struct moment){profile, name ? strdup(name) : NULL};
    history->edition++;
    while (history->moments.count > history->limit ||
           (history->moments.count > 1 && bytes_in(history) > MAX_BYTES))
        remove_moment(history, least_missed(history));
}

void history_clear(struct history *history) {
    while (history->moments.count)
        remove_moment(history, history->moments.count - 1);
    free(history->moments.items);
    history->moments.items = NULL;
    history->moments.capacity = 0;
}
