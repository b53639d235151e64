// The heap's high-water mark, kept exactly without a total that every thread would write.
//
// The distance from the live total up to the mark is split between the lanes. A free adds to its
// lane's headroom; an allocation uses that up, then the other lanes', and only then raises the
// mark. The caller holds the lane's lock. Nothing here allocates or touches errno.
#pragma once

#include "sampler/ledger/ledger.h"

void peak_rise(unsigned lane, uint64_t bytes, uint64_t born);

static inline void peak_fall(unsigned lane, uint64_t bytes) {
    ledger_count(&ledger->lanes[lane].headroom_bytes, bytes);
}

// The caller holds every lane's lock.
void peak_reset(uint64_t now_ns);

// Has `notify` called each time the mark passes that of the last call by `step_bytes`. It runs
// inside malloc with a lock held, so it may do only what a signal handler may.
void peak_watch_growth(uint64_t step_bytes, void (*notify)(void));
