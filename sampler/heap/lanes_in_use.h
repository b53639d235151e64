// Most programs never leave the first lane. Its lock then guards all that the lanes would share,
// which saves four of the six atomic instructions of a sample and its free.
#pragma once

#include "sampler/ledger/ledger.h"

// Read it under any lane's lock. It is set for good, under the first lane's, before a thread uses
// another.
__attribute__((visibility("hidden"))) extern bool many_lanes_in_use;

// Adds to a counter that every lane writes to, and returns the sum.
static inline uint64_t lanes_add(uint64_t *counter, uint64_t amount) {
    if (many_lanes_in_use)
        return __atomic_add_fetch(counter, amount, __ATOMIC_RELAXED);
    uint64_t sum = *counter + amount;
    SHARE(*counter, sum);
    return sum;
}
