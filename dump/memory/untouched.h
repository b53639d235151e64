// Estimates how much of the live heap is not resident: never touched, or swapped out. jemalloc
// counts such memory as it does any other, and it would hide as much that jemalloc never saw.
// It allocates, takes no lock and may change errno.
#pragma once

#include "dump/ledger/snapshot.h"
#include "dump/memory/page_counter.h"

struct untouched {
    uint64_t requested_bytes;
    uint64_t padding_bytes; // from the end of a request to the end of its size class
};

// `live_bytes` is the samples' total. `held_bytes` is jemalloc's count of both kinds, touched or
// not, or 0 if that is unknown.
bool untouched_estimate(const struct ledger_source *source, uint64_t live_bytes,
                        struct page_counter *counter, uint64_t held_bytes,
                        struct untouched *untouched);
