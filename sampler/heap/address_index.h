// From an address to its sample record, and the filter in front of that.
// Adding and taking need any one lane's lock, and growing needs them all. Nothing here allocates.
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
