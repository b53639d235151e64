// A hash index over ledger records that begin with a ledger_link. Its owner's lock guards it.
// It takes its memory from the kernel, and with none to be had its chains just grow longer.
#pragma once

#include "dump/base/golden_ratio.h"
#include "sampler/ledger/ledger.h"

#include <string.h>

enum { CHAINS_FIRST_SIZE = 64 };

// A zeroed one is empty.
struct chains {
    ledger_ref *grown;
    uint32_t grown_size, count;
    ledger_ref first[CHAINS_FIRST_SIZE];
};

void chains_add(struct chains *chains, struct ledger_link *record);
void chains_remove(struct chains *chains, const struct ledger_link *record);

static inline ledger_ref *chains_head(struct chains *chains, uint32_t hash) {
    return chains->grown ? &chains->grown[hash & (chains->grown_size - 1)]
                         : &chains->first[hash % CHAINS_FIRST_SIZE];
}

// The first record with this hash, from `ref` on, or NULL.
static inline void *chains_match(ledger_ref ref, uint32_t hash) {
    while (ref) {
        struct ledger_link *record = ledger_at(ref);
        if (record->hash == hash)
            return record;
        ref = record->next;
    }
    return NULL;
}

static inline void *chains_first(struct chains *chains, uint32_t hash) {
    return chains_match(*chains_head(chains, hash), hash);
}

static inline void *chains_next(const struct ledger_link *record) {
    return chains_match(record->next, record->hash);
}

// Reads whole words, so the bytes must be followed by zeros up to a multiple of 8.
static inline uint32_t chains_hash(const void *bytes, size_t size, uint64_t seed) {
    uint64_t hash = seed;
    for (size_t at = 0; at < size; at += sizeof hash) {
        uint64_t word;
        memcpy(&word, (const char *)bytes + at, sizeof word);
        hash = ((hash << 29 | hash >> 35) ^ word) * GOLDEN_MULTIPLIER;
    }
    return (uint32_t)(((hash ^ hash >> 32) * GOLDEN_MULTIPLIER) >> 32);
}
