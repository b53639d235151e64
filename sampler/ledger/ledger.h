// The ledger's mapping, and the room in it. Nothing here allocates; it may take the ledger's own
// lock, which is the innermost of all, and may change errno.
#pragma once

#include "dump/base/ledger_format.h"
#include "sampler/os/lock.h"

#include <stddef.h>

// Readers copy records while they are written, so a field that can change after its record was
// published is stored with this. Releasing each store also keeps them in program order.
#define SHARE(field, value) __atomic_store_n(&(field), (value), __ATOMIC_RELEASE)
#define SHARED(field) __atomic_load_n(&(field), __ATOMIC_ACQUIRE)

// Stores a count of objects and the bytes after it in one instruction. A reader cannot wait for a
// writer that has been preempted, stopped or killed, and must not find one without the other.
__attribute__((no_sanitize("thread"))) static inline void
share_pair(uint64_t *pair, uint64_t objects, uint64_t bytes) {
    typedef uint64_t two_words __attribute__((vector_size(16), aligned(8), may_alias));
    __atomic_thread_fence(__ATOMIC_RELEASE);
    *(volatile two_words *)pair = (two_words){objects, bytes};
}

static inline void share_sum(double *sum, double amount) {
    double value = *sum + amount;
    __atomic_store(sum, &value, __ATOMIC_RELEASE);
}

// The mapping grows by this much at a time, which is a multiple of every page size.
#define LEDGER_STEP_BYTES (256 * KIB)

extern struct ledger_header *ledger; // NULL until ledger_create has succeeded
extern struct ledger_anchor ledger_anchor;

// The block that records of one kind are being appended to. Its owner's lock guards it.
struct ledger_appender {
    struct ledger_block *block;
};

// Ordinary records, such as stacks, may fill only three quarters of the ledger. The rest is kept
// for samples, so that after the stacks have run out the totals are still right, under [overflow].
enum ledger_priority { LEDGER_ORDINARY, LEDGER_ESSENTIAL };

bool ledger_create(uint64_t cap_bytes);

// Returns zeroed room for a record, or NULL. Readers see it after ledger_publish.
void *ledger_reserve(struct ledger_appender *appender, enum ledger_kind kind, size_t size,
                     enum ledger_priority priority);
void ledger_publish(struct ledger_appender *appender, size_t size);

// Zeroed memory for the writer's own indexes, which counts towards the cap. NULL if there is none.
void *ledger_map_index(size_t size);
void ledger_unmap_index(void *index, size_t size);

// Doubles an array of such memory, which may start as NULL and 0 bytes. `array` is the address of
// the pointer to it. On false it is as it was.
bool ledger_grow_index(void *array, size_t *size);

bool ledger_growth_lock_is_stuck(void);

void ledger_set_flag(enum ledger_flag flag);

// Tells readers outside the process where a table is. Fill the table first.
static inline void ledger_publish_address(enum ledger_address_name name, const void *table) {
    SHARE(ledger->addresses[name], (uintptr_t)table);
}

// Nanoseconds since the ledger's start. The coarse clock would be cheaper, but most objects live
// for less than one of its ticks.
uint64_t ledger_clock_ns(void);
// For a program that is about to forbid the processor's cycle counter, which the fine clock reads.
void ledger_use_coarse_clock(void);

// Gives up addresses that are not yet in use, or reserves more, as far as it can. The caller holds
// every writer's lock.
void ledger_change_cap(uint64_t cap_bytes);

// For ledger_file.c, which puts other storage under the mapping while every writer is held.
size_t ledger_reserved_bytes(void);
size_t ledger_open_bytes(void);
void ledger_set_file_backed(bool is_file);

static inline void *ledger_at(ledger_ref ref) {
    return (uint64_t *)ledger + ref;
}

static inline ledger_ref ledger_ref_of(const void *record) {
    return (ledger_ref)((const uint64_t *)record - (const uint64_t *)ledger);
}

static inline void ledger_count(uint64_t *counter, uint64_t amount) {
    __atomic_fetch_add(counter, amount, __ATOMIC_RELAXED);
}
