// Counts each sample that is freed in a histogram for its site, by how long it lived and its size.
// Only the cells that are used exist, each as a record in the ledger.
//
// Each lane has a table, which its lock guards. Adding a cell takes a lock of its own inside that.
// Nothing here allocates; it may change errno.
#pragma once

#include "sampler/ledger/chains.h"

// A zeroed one is empty.
struct lifetime_table {
    struct chains cells;
};

// How an object's life ended.
struct death {
    uint64_t time_ns; // 0 if lifetimes are not kept
    // The birth of the thread's latest allocation, if that was sampled, and otherwise 0. An object
    // is temporary if it is that one.
    uint64_t latest_born;
};

void lifetimes_count(struct lifetime_table *table, const struct ledger_sample *sample,
                     struct death death);
