// Reads the interpreter's memory so that a frame which is half built or half freed causes no fault.
// The kernel is asked about each page before it is read.
//
// A stack touches dozens of pages, and asking about all in every walk made an asyncio server take
// 1.7 times as long. So the answers are kept until anything is unmapped. That is enough, since a
// stale pointer in a frame leads to an object that Python has freed, and such memory can go only
// through munmap or an unload. Where those calls would not be seen, each walk asks afresh.
//
// Nothing here allocates or locks, and all is safe in a signal handler. Reads may change errno.
#pragma once

#include "sampler/ledger/ledger.h"
#include "sampler/os/pages.h"

#include <string.h>

// A walk's view of the answers.
struct probed_pages {
    uint64_t salt; // stands for a stretch of time in which nothing was unmapped
};

// Call it before and after whatever may unmap a page.
void probed_forget(void);

struct probed_pages probed_begin(void);

// Each entry is a readable page's number, mixed with a salt. Any thread may overwrite any entry.
// A page has a pair of places, so that two which share them do not keep pushing each other out.
enum { PROBED_PAIRS = 1024 };
__attribute__((visibility("hidden"))) extern uint64_t probed_entries[PROBED_PAIRS][2];

bool probed_ask(const struct probed_pages *known, uintptr_t address, size_t size);

static inline bool probed_knows(const struct probed_pages *known, uintptr_t page) {
    uint64_t *pair = probed_entries[page % PROBED_PAIRS], entry = page ^ known->salt;
    return SHARED(pair[0]) == entry || SHARED(pair[1]) == entry;
}

static inline bool probed_is_readable(const struct probed_pages *known, uintptr_t address,
                                      size_t size) {
    bool is_in_one_page = size <= SMALLEST_PAGE - address % SMALLEST_PAGE;
    return __builtin_expect(is_in_one_page && probed_knows(known, address / SMALLEST_PAGE), 1) ||
           probed_ask(known, address, size);
}

// Returns a field of up to eight bytes, or 0 if it cannot be read.
static inline uintptr_t probed_field(const struct probed_pages *known, uintptr_t base,
                                     size_t offset, size_t size) {
    uintptr_t value = 0; // both supported processors are little-endian
    if (base && probed_is_readable(known, base + offset, size))
        memcpy(&value, (const void *)(base + offset), size);
    return value;
}

static inline uintptr_t probed_word(const struct probed_pages *known, uintptr_t base,
                                    size_t offset) {
    return probed_field(known, base, offset, sizeof(uintptr_t));
}
