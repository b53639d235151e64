// A 64-bit hash that is the same in every run, unlike hash_bytes. Files hold its results, so it
// must never change.
#pragma once

#include "dump/base/golden_ratio.h"

#include <stdint.h>

// Both mix something more into `hash`, which starts as 0.
static inline uint64_t stable_hash(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * GOLDEN_MULTIPLIER + 1;
    hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93;
    return hash ^ hash >> 32;
}

static inline uint64_t stable_hash_text(uint64_t hash, const char *text) {
    do
        hash = stable_hash(hash, (unsigned char)*text);
    while (*text++);
    return hash;
}
