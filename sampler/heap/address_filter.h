// Lets free learn in six instructions that a pointer was not sampled. alloc/entries.S reads it too.
//
// A cell is a byte: the number of sampled addresses that fall in it in the low half, and the sum of
// their tags in the high half. Neighbouring addresses fall in neighbouring cells, about 80 bytes to
// each, so the cells that a program reads take an eightieth of the cache that its objects do. The
// slope is no power of two, or all page-aligned objects would crowd into a few cells.
#pragma once

#define FILTER_MULTIPLIER 0x33c6ef37
#define FILTER_SHIFT 36
#define FILTER_MASK_OFFSET (-8)

#ifndef __ASSEMBLER__

#include <stdbool.h>
#include <stdint.h>

// A filter is known by its cells, and the mask of their indices lies just before them: a compare
// with no displacement fuses with its branch.
//
// A filter that has been outgrown stays as it is. A free that is still reading it finds every
// sample that was taken before that free began.
__attribute__((visibility("hidden"))) extern uint8_t *address_filter;

enum { FILTER_COUNT_MASK = 15 }; // a count that reaches this stays there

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
    return (uint8_t)((address * 0x9e3779b97f4a7c15 >> 60) << 4 | 1);
}

// The tag turns away 15 in 16 of the strangers that share a cell with one sample. Without it, a
// loop that reuses one unlucky address would take the locked path for ever.
static inline bool filter_may_hold(const void *pointer) {
    uint8_t *filter = __atomic_load_n(&address_filter, __ATOMIC_ACQUIRE);
    uintptr_t address = (uintptr_t)pointer;
    uint8_t cell = __atomic_load_n(filter_cell(filter, address), __ATOMIC_RELAXED);
    return cell && ((cell & FILTER_COUNT_MASK) > 1 || cell == filter_mark(address));
}

#endif
