// Estimates how much of the live heap is not resident: never touched, or swapped out. jemalloc
// counts such memory as it does any other, and it would hide as much that jemalloc never saw.
// It allocates, takes no lock and may change errno.
#pragma once

#include "dump/ledger/snapshot.h"
#include "dump/memory/allocator_state.h"
#include "dump/memory/page_counter.h"

struct untouched {
    uint64_t requested_bytes;
    uint64_t padding_bytes; // from the end of a request to the end of its size class
};

// `live_bytes` is the samples' total.
bool untouched_estimate(const struct ledger_source *source, uint64_t live_bytes,
                        bool has_pooled_samples, struct page_counter *counter,
                        const struct allocator_state *allocator, struct untouched *untouched);
