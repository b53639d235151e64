// Which allocations are picked, and what each then stands for. docs/internals/statistics.md has the
// proofs.
//
// The gaps between picked bytes are exponential with mean `rate`, so an object of s bytes is picked
// with p = 1 - exp(-s / rate), whatever came before it. At 512 KiB that is 0.78% for 4 KiB and 86%
// for 1 MiB. A picked object weighs s / p bytes and 1 / p objects, which makes each sum unbiased.
//
// Nothing here allocates, locks or touches errno.
#pragma once

#include "sampler/ledger/sites.h"
#include "sampler/os/random.h"

#include <math.h>

// An allocation is picked if it has at least this many bytes. At rate 1 even an empty one is.
static inline uint64_t interval_draw(uint64_t rate, uint64_t *random) {
    if (rate <= 1)
        return rate ? 0 : UINT64_MAX;
    return (uint64_t)(int64_t)(-log(random_share(random)) * (double)(int64_t)rate) + 1;
}

// It fills in each field, since copying a whole struct that has just been written stalls the
// processor.
static inline void interval_weigh(uint64_t size, uint64_t rate, uint64_t *random,
                                  struct weight *weight) {
    // Beyond 40 rates, p is 1 to the last bit of a double.
    if (rate == 1 || size == 0 || size >= 40 * rate) {
        *weight = (struct weight){.bytes = size, .objects = 1};
        return;
    }
    double own_bytes = (double)(int64_t)size;
    double objects = -1 / expm1(-own_bytes / (double)(int64_t)rate);
    // Rounding at random keeps the mean. Plain rounding would be 26% off at size = rate.
    double dither = random_share(random);
    int64_t whole_bytes = (int64_t)(own_bytes * objects + dither);
    int64_t whole_objects = (int64_t)(objects + dither);
    weight->bytes = (uint64_t)whole_bytes;
    weight->objects = whole_objects < UINT32_MAX ? (uint32_t)whole_objects : UINT32_MAX;
    weight->bytes_variance = (double)whole_bytes * ((double)whole_bytes - own_bytes);
    weight->objects_variance = (double)whole_objects * (double)whole_objects - objects;
}
