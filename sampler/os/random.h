// A small random number generator whose whole state is one word of the caller's.
// Nothing here allocates, locks or touches errno.
#pragma once

#include "dump/base/golden_ratio.h"

#include <stdint.h>

// splitmix64: any state is a good one, and neighbouring states give unrelated streams.
static inline uint64_t random_next(uint64_t *state) {
    uint64_t bits = *state += GOLDEN_MULTIPLIER;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

// Uniform between 0 and 1, and never either of them.
static inline double random_share(uint64_t *state) {
    return ((double)(int64_t)(random_next(state) >> 12) + 0.5) * 0x1p-52;
}

// A seed that depends on every bit of both numbers.
static inline uint64_t random_mix(uint64_t first, uint64_t second) {
    first = random_next(&first) ^ second;
    return random_next(&first);
}
