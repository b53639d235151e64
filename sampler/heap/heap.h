// Writes the heap's samples and sites to the ledger.
//
// A lane is a lock with the sites and sample records that it guards. All threads begin in the first
// and move on only when they keep having to wait. The locks nest in this order: a lane (or all of
// them, in order), then the stack table or a bucket of the address index, then the ledger's own.
// Nothing here allocates or calls jemalloc; it may change errno.
#pragma once

#include "sampler/heap/lifetimes.h"
#include "sampler/ledger/sites.h"

// A thread's choice of lane. A zeroed one is the first.
struct lane_choice {
    uint8_t lane, waits;
};

struct allocation {
    uintptr_t address;
    uint64_t size;
    struct weight weight;
    struct origin origin;
    uint64_t time_ns;
};

// Set in a thread that has ended a sample, each time that the heap has fallen by a few MiB. Whoever
// acts on it clears it.
__attribute__((visibility("hidden"))) extern _Thread_local bool heap_has_fallen;

bool heap_init(void);

// Returns the sample's `born`. `replaced`, if not NULL, came from heap_detach, and ends by `death`
// as the new sample begins.
uint64_t heap_add(struct lane_choice *choice, const struct allocation *allocation,
                  struct ledger_sample *replaced, struct death death);

// Ends the sample at an address, if there is one.
void heap_remove(struct lane_choice *choice, uintptr_t address, struct death death);

// For a realloc: the address may go to another thread at once, but the memory is in use until the
// call returns. A detached sample is live, and must be attached again, ended or replaced.
struct ledger_sample *heap_detach(struct lane_choice *choice, uintptr_t address);
void heap_attach(struct lane_choice *choice, struct ledger_sample *sample);
void heap_end(struct ledger_sample *sample, struct death death);

// A watch puts an address in the filter with no sample, so that its free takes the slow path. That
// is how the unwinder hears of an unload.
bool heap_watch(const void *address);     // false if there is no room
bool heap_end_watch(const void *address); // false if it was not being watched

// Every lane's lock.
void heap_lock_all(void);
void heap_unlock_all(void);

// In a forked child: what it allocates from now on goes to new sites, apart from its parent's.
void heap_inherit_locked(void);
