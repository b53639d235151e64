// After an attach, an object that replaces an older one is new to the profile, and the older one's
// free counts for nothing. So a full cache looks exactly like a leak until it has turned over. Only
// the process's own growth tells them apart: a row grows if that is more than the other rows'.
#include "tools/analysis/leaks/leak_study.h"

#include <math.h>

// What an allocator may add to each object, and to each byte.
#define OBJECT_OVERHEAD_BYTES 16
#define BYTE_OVERHEAD 0.125
// The share of a row's rise that the process's growth must bear out.
#define BORNE_OUT_SHARE 0.5
// A process that grows this many times as much as its heap grows elsewhere, and bears out nothing.
#define UNSEEN_GROWTH_FACTOR 2

static double cost_of(const struct level *level) {
    return level->bytes * (1 + BYTE_OVERHEAD) + level->objects * OBJECT_OVERHEAD_BYTES;
}

static bool is_borne_out(const struct level *row_before, const struct level *row,
                         const struct whole_heap *before, const struct whole_heap *after) {
    double rise = row->bytes - row_before->bytes;
    double growth = after->growth_bytes - before->growth_bytes;
    double heap_rise = cost_of(&after->level) - cost_of(&before->level);
    double others_rise = heap_rise - (cost_of(row) - cost_of(row_before));
    double others_noise = after->level.sampling_noise - row->sampling_noise +
                          before->level.sampling_noise - row_before->sampling_noise;
    double rise_noise = row->sampling_noise + row_before->sampling_noise;
    return rise > Z_SURELY * sqrt(rise_noise) && growth < UNSEEN_GROWTH_FACTOR * heap_rise &&
           growth - fmax(others_rise, 0) - Z_SURELY * sqrt(fmax(others_noise, 0)) >
               BORNE_OUT_SHARE * rise;
}

// A later start leaves out the turnover that had ended by then.
bool grows_beyond_turnover(const struct history *history, const struct whole_heap *heaps) {
    const struct level *last = last_level(history);
    const struct whole_heap *after = &heaps[history->level_count - 1];
    bool grows = is_borne_out(&(struct level){0}, last, &(struct whole_heap){0}, after);
    for (size_t i = 0; !grows && history->levels[i].at_ns < last->at_ns * 2 / 3; i++)
        grows = is_borne_out(&history->levels[i], last, &heaps[i], after);
    return grows;
}
