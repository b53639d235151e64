// The heap's high-water mark, kept exactly without a total that every thread would write.
//
// The distance from the live total up to the mark is split between the lanes. A free adds to its
// lane's headroom; an allocation uses that up, then the other lanes', and only then raises the
// mark. The caller holds the lane's lock. Nothing here allocates or touches errno.
#pragma once

#include "sampler/heap/lanes_in_use.h"

void peak_rise(unsigned lane, uint64_t bytes, uint64_t born);

static inline void peak_fall(unsigned lane, uint64_t bytes) {
    lanes_add(&ledger->lanes[lane].headroom_bytes, bytes);
}

// The caller holds every lane's lock.
void peak_reset(uint64_t now_ns);

// After the first, the second returns true once each time that the mark has passed that of the last
// time by `step_bytes`. They need no lock.
void peak_watch_growth(uint64_t step_bytes);
bool peak_take_growth(void);
