// Lets free learn in six instructions that a pointer was not sampled. alloc/entries.S reads it too.
//
// It is a counting filter, whose cells are bytes. A cell's low four bits count the sampled
// addresses that fall in it, and its high four hold the sum of their tags, which are hashes of
// them.
//
// An address's cell is roughly the address divided by 79, so neighbouring objects share a cache
// line of the filter. With a power of two for the divisor, page-aligned objects would crowd into a
// few.
#pragma once

#define FILTER_MULTIPLIER 0x33c6ef37
#define FILTER_SHIFT 36
#define FILTER_MASK_OFFSET (-8)

#ifndef __ASSEMBLER__

#include "dump/base/golden_ratio.h"

#include <stdbool.h>
#include <stdint.h>

// This points at the first cell, and the mask for an index lies just before that. With the mask
// first, reading a cell would need a displacement, and x86 could not fuse the compare and its
// branch.
//
// A filter that has been outgrown stays as it is. A free that is still reading it finds every
// sample that was taken before that free began.
__attribute__((visibility("hidden"))) extern uint8_t *address_filter;

enum { FILTER_COUNT_MASK = 15 }; // a count that reaches this has overflowed, and stays there

static inline uint64_t *filter_mask(uint8_t *filter) {
    return (uint64_t *)(filter + FILTER_MASK_OFFSET);
}

static inline uint64_t filter_position(uintptr_t address) {
    return address * FILTER_MULTIPLIER >> FILTER_SHIFT;
}

static inline uint8_t *filter_cell(uint8_t *filter, uintptr_t address) {
    return &filter[filter_position(address) & *filter_mask(filter)];
}

// What an address adds to its cell.
static inline uint8_t filter_mark(uintptr_t address) {
    return (uint8_t)((address * GOLDEN_MULTIPLIER >> 60) << 4 | 1);
}

// Where a cell holds one sample, its tag rules out 15 in 16 of the other addresses that fall there.
// Without that, a loop that reuses one unlucky address would take a lock at every free.
static inline bool filter_may_hold(const void *pointer) {
    uint8_t *filter = __atomic_load_n(&address_filter, __ATOMIC_ACQUIRE);
    uintptr_t address = (uintptr_t)pointer;
    uint8_t cell = __atomic_load_n(filter_cell(filter, address), __ATOMIC_RELAXED);
    return cell && ((cell & FILTER_COUNT_MASK) > 1 || cell == filter_mark(address));
}

#endif
