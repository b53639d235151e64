// One table for the process, from a code address to its rule and its frame number in the ledger.
// A look-up takes no lock. The other calls take the cache's lock, which is the outermost of the
// sampler's, and may change errno. Nothing here allocates.
#pragma once

#include "sampler/ledger/ledger.h"
#include "sampler/unwind/rule.h"

// An entry does not change while its code is loaded. After that its address is marked, so that no
// look-up finds it, and its slot waits for whatever code comes to that address next.
struct rule_entry {
    uintptr_t address; // 0 in an empty slot
    struct rule rule;
    uint32_t frame, module;
};

// A table that has been outgrown stays as it is, since a walk may still be reading it.
struct rule_table {
    size_t offset_mask; // in bytes
    _Alignas(32) struct rule_entry entries[];
};

extern struct rule_table *rule_table;

bool rule_cache_init(void);

static inline const struct rule_entry *rule_slot(const struct rule_table *table, size_t offset) {
    return (const void *)((const char *)table->entries + (offset & table->offset_mask));
}

// Return addresses are irregular enough to need little mixing.
static inline size_t rule_first_offset(uintptr_t address) {
    return (address ^ address >> 9) * sizeof(struct rule_entry);
}

static inline const struct rule_entry *rule_cache_find(const struct rule_table *table,
                                                       uintptr_t address) {
    for (size_t offset = rule_first_offset(address);; offset += sizeof(struct rule_entry)) {
        const struct rule_entry *entry = rule_slot(table, offset);
        uintptr_t found = SHARED(entry->address);
        if (!found)
            return NULL;
        if (found == address)
            return entry;
    }
}

// Whether a library has been loaded over generated code, or libunwind has, since it was made.
bool rule_entry_is_stale(const struct rule_entry *entry, uintptr_t address);

// Returns NULL for an address that is not code, and when there is no room, which sets *is_full.
const struct rule_entry *rule_cache_learn(uintptr_t address, bool *is_full);

void rule_cache_forget(const void *link_map);

// For fork.
void rule_cache_lock(void);
void rule_cache_unlock(void);

bool rule_cache_lock_is_stuck(void);
