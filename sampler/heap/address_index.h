// From an address to its sample record, and the filter in front of that.
// Adding and taking need any one lane's lock. Growing needs them all, and the watches' lock too.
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

// A watch puts an address in the filter with no sample, so that its free takes the slow path. That
// is how the unwinder hears of an unload. These need no lane's lock: watches have their own, which
// nests inside the lanes' and outside a bucket's.
bool address_index_watch(const void *address);     // false if there is no room
bool address_index_end_watch(const void *address); // false if it was not being watched
void address_index_lock_watches(void);
void address_index_unlock_watches(void);
