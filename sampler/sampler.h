// The sampler's core: the ledger, the unwinder and the locks that all its clients share. A client,
// such as the heap, decides what to record, and has records of its own in the ledger.
//
// All of this may be called inside malloc and free. It never allocates or calls jemalloc.
#pragma once

#include "dump/base/settings.h"
#include "sampler/guard.h"

#include <sys/types.h>

struct sampler_client {
    // The ledger exists by now. False if there is no memory.
    bool (*start)(const struct settings *settings);
    // Takes or releases every lock of the client's. No client's lock nests in another client's.
    void (*lock)(void);
    void (*unlock)(void);
    // In a forked child, with every lock held. `fork_number` tells it from its siblings.
    void (*restart_in_child)(uint64_t fork_number);
};

// Call once, with a list that ends in NULL and lasts. On false there is no memory for the profiler,
// and nothing is ever recorded. It may change errno.
bool sampler_start(const struct settings *settings, const struct sampler_client *const *clients);

// After the program has changed its limit on address space. It may change errno.
void sampler_heed_limit(void);

// False before the start, and in a child that was forked in a way that left the ledger unsafe.
bool sampler_is_running(void);

// The pid while the sampler is running, and otherwise 0. A child of vfork shares it, and can tell
// by its own pid. Any other finds 0 until our fork handler has run, even if it has its parent's pid
// in a new namespace.
const pid_t *sampler_owner(void);

// After this, for good, clients record nothing new.
void sampler_stop_sampling(void);
bool sampler_is_sampling(void);

// Between these the thread holds every lock, and the ledger stands still. On false it holds none:
// the sampler is not running, or the thread is inside it already. They leave errno alone.
bool sampler_lock_all(void);
void sampler_unlock_all(void);

// Bits that differ from run to run. It makes system calls, and may change errno.
uint64_t sampler_fresh_entropy(void);

// For fork.c: a child either carries on with a ledger of its own, or records nothing.
void sampler_restart_in_child(uint64_t fork_number);
void sampler_stop_in_child(void);
