// Reads the interpreter's memory so that no read can fault, whatever a half-built frame points at.
// The kernel is asked about each page, once in a walk. Nothing is remembered from one walk to the
// next, since Python unmaps memory. Nothing here allocates or locks; it may change errno.
#pragma once

#include "sampler/os/pages.h"

#include <string.h>

// A deep stack touches dozens of pages, again and again. Each has one set of places that it can
// be in, where the latest comes first.
enum { PROBED_SETS = 32, PROBED_WAYS = 4 };

// Starts zeroed.
struct probed_pages {
    uintptr_t sets[PROBED_SETS][PROBED_WAYS]; // page numbers
};

static inline bool probed_page_is_readable(struct probed_pages *known, uintptr_t page) {
    uintptr_t *set = known->sets[page % PROBED_SETS];
    for (int way = 0; way < PROBED_WAYS; way++)
        if (set[way] == page)
            return true;
    if (!pages_readable(page * SMALLEST_PAGE, 1))
        return false;
    for (int way = PROBED_WAYS - 1; way > 0; way--)
        set[way] = set[way - 1];
    set[0] = page;
    return true;
}

static inline bool probed_is_readable(struct probed_pages *known, uintptr_t address, size_t size) {
    if (address < SMALLEST_PAGE || address + size < address)
        return false;
    for (uintptr_t page = address / SMALLEST_PAGE; page * SMALLEST_PAGE < address + size; page++)
        if (!probed_page_is_readable(known, page))
            return false;
    return true;
}

// Returns a field of up to eight bytes, or 0 if it cannot be read.
static inline uintptr_t probed_field(struct probed_pages *known, uintptr_t base, size_t offset,
                                     size_t size) {
    uintptr_t value = 0; // both supported processors are little-endian
    if (base && probed_is_readable(known, base + offset, size))
        memcpy(&value, (const void *)(base + offset), size);
    return value;
}

static inline uintptr_t probed_word(struct probed_pages *known, uintptr_t base, size_t offset) {
    return probed_field(known, base, offset, sizeof(uintptr_t));
}
