// Reads the interpreter's memory so that no read can fault, whatever a half-built frame points at.
// The kernel is asked about each page, once in a walk. Nothing is remembered from one walk to the
// next, since Python unmaps memory. Nothing here allocates or locks; it may change errno.
#pragma once

#include "sampler/os/pages.h"

#include <string.h>

// Starts zeroed.
struct probed_pages {
    uintptr_t pages[32]; // page numbers; each has one slot that it can be in
};

static inline bool probed_is_readable(struct probed_pages *known, uintptr_t address, size_t size) {
    if (address < SMALLEST_PAGE || address + size < address)
        return false;
    for (uintptr_t page = address / SMALLEST_PAGE; page * SMALLEST_PAGE < address + size; page++) {
        uintptr_t *slot = &known->pages[page % (sizeof known->pages / sizeof *known->pages)];
        if (*slot != page && !pages_readable(page * SMALLEST_PAGE, 1))
            return false;
        *slot = page;
    }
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
