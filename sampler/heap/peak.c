#include "sampler/heap/peak.h"

static uint64_t growth_step_bytes;
static uint64_t next_growth_bytes = UINT64_MAX;
static bool has_grown;

void peak_watch_growth(uint64_t step_bytes) {
    growth_step_bytes = step_bytes;
    SHARE(next_growth_bytes, SHARED(ledger->peak_bytes) + step_bytes);
}

// Returns how much of `wanted` the lane could not give.
static uint64_t use_headroom(struct ledger_lane *lane, uint64_t wanted) {
    uint64_t headroom = SHARED(lane->headroom_bytes), used;
    do
        used = headroom < wanted ? headroom : wanted;
    while (used && many_lanes_in_use &&
           !__atomic_compare_exchange_n(&lane->headroom_bytes, &headroom, headroom - used, true,
                                        __ATOMIC_RELAXED, __ATOMIC_RELAXED));
    if (!many_lanes_in_use)
        SHARE(lane->headroom_bytes, headroom - used);
    return wanted - used;
}

void peak_rise(unsigned lane, uint64_t bytes, uint64_t born) {
    for (unsigned i = 0; bytes && i < (many_lanes_in_use ? LEDGER_LANES : 1); i++)
        bytes = use_headroom(&ledger->lanes[(lane + i) % LEDGER_LANES], bytes);
    if (!bytes)
        return;
    uint64_t peak_bytes = lanes_add(&ledger->peak_bytes, bytes);
    SHARE(ledger->peak_born, born);
    lanes_add(&ledger->peak_number, 1);
    uint64_t next = SHARED(next_growth_bytes);
    if (peak_bytes >= next &&
        __atomic_compare_exchange_n(&next_growth_bytes, &next, peak_bytes + growth_step_bytes,
                                    false, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        SHARE(has_grown, true);
}

bool peak_take_growth(void) {
    return SHARED(has_grown) && __atomic_exchange_n(&has_grown, false, __ATOMIC_RELAXED);
}

void peak_reset(uint64_t now_ns) {
    SHARE(ledger->peak_bytes, ledger_live_bytes(ledger));
    for (unsigned lane = 0; lane < LEDGER_LANES; lane++)
        SHARE(ledger->lanes[lane].headroom_bytes, 0);
    SHARE(ledger->peak_born, now_ns);
    ledger_count(&ledger->peak_number, 1);
}
