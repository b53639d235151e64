#include "tools/agent/serve/history.h"

#include "dump/base/units.h"
#include "tools/analysis/stats/holdings.h"
#include "tools/base/memory.h"

#include <stdlib.h>
#include <string.h>

#define MAX_BYTES (128 * MIB)
// A comparison each for four readers. More would leave too little of the history to thin out.
#define MAX_PINS 8

#define ARRAY_BYTES(array) ((array).capacity * sizeof *(array).items)

static size_t bytes_in(const struct page_history *history) {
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

// Its index, or SIZE_MAX.
static size_t latest_scan(const struct page_history *history) {
    size_t index = history->moments.count;
    while (index-- && !has_holder_labels(history->moments.items[index].profile))
        continue;
    return index;
}

// The one whose loss leaves the smallest gap, or SIZE_MAX. The first goes last, the newest never.
static size_t least_missed(const struct page_history *history, bool spares_chosen) {
    const struct kept_moment *moments = history->moments.items;
    size_t least = SIZE_MAX, scan = latest_scan(history);
    uint64_t least_gap_ns = UINT64_MAX;
    for (size_t i = 0; i + 1 < history->moments.count; i++) {
        uint64_t gap_ns =
            i ? (uint64_t)moments[i + 1].profile->time_ns - moments[i - 1].profile->time_ns
              : UINT64_MAX;
        bool is_spared = spares_chosen && (moments[i].pin || i == scan);
        if (!is_spared && (least == SIZE_MAX || gap_ns < least_gap_ns)) {
            least = i;
            least_gap_ns = gap_ns;
        }
    }
    return least;
}

void history_remove(struct page_history *history, size_t index) {
    struct kept_moment *moment = &history->moments.items[index];
    profile_free(moment->profile);
    free(moment->name);
    memmove(moment, moment + 1, (--history->moments.count - index) * sizeof *moment);
    history->edition++;
}

// Pinned moments and the latest scan may take the history past its count, but never past its
// memory.
static void thin_out(struct page_history *history) {
    for (;;) {
        bool is_too_large = bytes_in(history) > MAX_BYTES;
        if (!is_too_large && history->moments.count <= history->limit)
            return;
        size_t index = least_missed(history, true);
        if (index == SIZE_MAX && is_too_large)
            index = least_missed(history, false);
        if (index == SIZE_MAX)
            return;
        history_remove(history, index);
    }
}

void history_add(struct page_history *history, struct profile *profile, const char *name,
                 uint32_t stamp) {
    struct kept_moment *place = APPEND(history->moments);
    for (; place > history->moments.items && place[-1].profile->time_ns > profile->time_ns; place--)
        *place = place[-1];
    *place = (struct kept_moment){profile, name ? strdup(name) : NULL, stamp, 0};
    history->edition++;
    thin_out(history);
}

void history_pin(struct page_history *history, const char *id) {
    char *rest;
    int64_t time_ms = strtoll(id, &rest, 10);
    uint64_t twins = *rest == '.' ? strtoull(rest + 1, NULL, 10) : 0;
    struct kept_moment *stalest = NULL;
    size_t pins = 0;
    ARRAY_EACH (moment, history->moments) {
        if (moment->profile->time_ns / (int64_t)NS_PER_MS == time_ms && twins-- == 0)
            moment->pin = ++history->last_pin;
        pins += moment->pin != 0;
        if (moment->pin && (!stalest || moment->pin < stalest->pin))
            stalest = moment;
    }
    if (stalest && pins > MAX_PINS)
        stalest->pin = 0;
}

void history_clear(struct page_history *history) {
    while (history->moments.count)
        history_remove(history, history->moments.count - 1);
    free(history->moments.items);
    history->moments.items = NULL;
    history->moments.capacity = 0;
}
