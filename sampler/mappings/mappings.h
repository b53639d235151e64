// Writes the program's own mappings to the ledger. None is left to chance: each live range has a
// record, and each stack that mapped one has a site.
//
// These calls take the mappings' lock, and inside it the stack table's or the ledger's own. They
// never allocate, and may change errno.
#pragma once

#include "sampler/ledger/sites.h"

struct address_range {
    uint64_t start, end; // in whole pages
};

// A new mapping. It replaces whatever was recorded in its range, as MAP_FIXED does.
void mappings_add(struct address_range range, const struct origin *origin);

// No lock is held across a system call, so between one thread's munmap and its mappings_remove
// another thread can map the same addresses and record them. The first thread therefore reads this
// before its system call, and removes only what had been recorded by then.
static inline uint64_t mappings_latest_born(void) {
    return SHARED(ledger->mappings.latest_born);
}

// Cuts the range out of each mapping that was born at `latest_born` or before.
void mappings_remove(struct address_range range, uint64_t latest_born);

void mappings_lock(void);
void mappings_unlock(void);
bool mappings_lock_is_stuck(void);

// Makes what is mapped now the high-water mark.
void mappings_reset_peak_locked(uint64_t now_ns);

// In a forked child: what it maps from now on goes to new sites, apart from its parent's.
void mappings_inherit_locked(void);
