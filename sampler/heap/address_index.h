// From an address to its sample record, and the filter in front of that.
// Adding and taking need any one lane's lock. Growing needs them all.
// Nothing here allocates; it may change errno.
#pragma once

#include "sampler/ledger/ledger.h"

bool address_index_init(void);

// Needs no lock. Starts to fetch what adding or taking this address will write to.
void address_index_prefetch(uintptr_t address);

void address_index_add(struct ledger_sample *sample);

// Takes out one record with this address, or returns NULL.
struct ledger_sample *address_index_take(uintptr_t address);

bool address_index_should_grow(size_t record_count);
void address_index_grow(size_t record_count);

// For heap.h's watches. The first two need the first lane's lock, and the last needs none.
bool address_index_watch(const void *address);
bool address_index_end_watch(const void *address);
bool address_index_may_be_watched(const void *address);
