#include "alloc/survey.h"

#include "alloc/jemalloc.h"
#include "alloc/jemalloc_handle.h"
#include "alloc/jemalloc_statistics.h"
#include "dump/memory/resident.h"
#include "dump/self/own_ledger.h"
#include "sampler/ledger/ledger.h"

#include <errno.h>
#include <stdatomic.h>

#define ALL_ARENAS "stats.arenas." JEMALLOC_ALL_ARENAS "."

static int64_t figure(const char *name) {
    int64_t value = 0;
    je_mallctl(name, &value, &(size_t){sizeof value}, NULL, 0);
    return value;
}

static int64_t smaller(int64_t a, int64_t b) {
    return a < b ? a : b;
}

// The counters are not read at one instant, so in a busy process a difference can dip below 0.
static int64_t at_least_zero(int64_t bytes) {
    return bytes > 0 ? bytes : 0;
}

// The free pages that earlier dumps left with jemalloc, which are not the program's doing. A dump
// cannot have an arena of its own: jemalloc purges the arena that a thread leaves. Dumps that
// overlap race here, which costs only accuracy, and the figure never passes the free pages that
// there are.
static _Atomic int64_t left_by_dumps;

// It may be told of two stops in a row, if the dump's work went on after the first.
static void meter(bool is_stopping) {
    static _Atomic int64_t last_dirty, last_active, last_purged;
    static _Thread_local int64_t last_freed __attribute__((tls_model("initial-exec")));
    int saved_errno = errno;
    uint64_t epoch = 1;
    je_mallctl("epoch", NULL, NULL, &epoch, sizeof epoch);
    int64_t page = figure("arenas.page");
    int64_t dirty = page * figure(ALL_ARENAS "pdirty");
    int64_t active = figure("stats.active");
    int64_t purged = page * figure(ALL_ARENAS "dirty_purged");
    int64_t freed = figure("thread.deallocated");
    // A dump leaves no more than its thread has freed. Between dumps, the heap grows into such
    // pages first, and jemalloc returns the oldest first.
    int64_t change =
        is_stopping ? smaller(dirty - last_dirty, freed - last_freed)
                    : -at_least_zero(purged - last_purged) - at_least_zero(active - last_active);
    left_by_dumps = smaller(at_least_zero(left_by_dumps + change), dirty);
    last_dirty = dirty;
    last_active = active;
    last_purged = purged;
    last_freed = freed;
    errno = saved_errno;
}

static void measure(struct profile *findings) {
    struct allocator_state allocator = allocator_state_read_own((uintptr_t)&jemalloc_handle);
    if (!allocator.has_counters)
        allocator.has_counters = jemalloc_ask_counters(&allocator.counters);
    allocator.left_by_dumps_bytes = left_by_dumps;
    struct resident resident = resident_measure(&(struct resident_request){
        .ledger = &OWN_LEDGER, .ledger_address = (uintptr_t)ledger, .allocator = &allocator});
    allocator_state_add_facts(&allocator, findings);
    resident_add_facts(&resident, findings);
}

const struct memory_survey JEMALLOC_SURVEY = {measure, meter};
