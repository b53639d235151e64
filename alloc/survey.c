#include "alloc/survey.h"

#include "alloc/jemalloc.h"
#include "dump/memory/resident.h"
#include "dump/self/own_ledger.h"
#include "sampler/ledger/ledger.h"
#include "sampler/os/pages.h"

#include <errno.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#define ALL_ARENAS "stats.arenas.4096."

// With the smallest pages, jemalloc's map of them comes in leaves of this size, with 8 bytes for
// each page.
#define PAGE_MAP_LEAF_BYTES (2 * MIB)

// A jemalloc that was built without statistics sets `*failed`. Figures have 4 or 8 bytes.
static int64_t figure(const char *name, size_t size, bool *failed) {
    union {
        uint32_t narrow;
        int64_t wide;
    } value = {.wide = 0};
    *failed |= je_mallctl(name, &value, &size, NULL, 0) != 0;
    return size == sizeof value.narrow ? value.narrow : value.wide;
}

static int64_t size_figure(const char *name, bool *failed) {
    return figure(name, sizeof(size_t), failed);
}

static int64_t bin_figure(const char *prefix, int64_t bin, const char *field, size_t size,
                          bool *failed) {
    char name[64];
    snprintf(name, sizeof name, "%s.%" PRId64 ".%s", prefix, bin, field);
    return figure(name, size, failed);
}

static int64_t free_in_slabs(bool *failed) {
    int64_t bytes = 0, bins = figure("arenas.nbins", sizeof(unsigned), failed);
    for (int64_t bin = 0; bin < bins; bin++) {
        int64_t size = bin_figure("arenas.bin", bin, "size", sizeof(size_t), failed);
        int64_t per_slab = bin_figure("arenas.bin", bin, "nregs", sizeof(uint32_t), failed);
        int64_t slabs = bin_figure(ALL_ARENAS "bins", bin, "curslabs", sizeof(size_t), failed);
        int64_t used = bin_figure(ALL_ARENAS "bins", bin, "curregs", sizeof(size_t), failed);
        bytes += (slabs * per_slab - used) * size;
    }
    return bytes;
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

// Also refreshes jemalloc's statistics. A stop may follow a stop, if the work has gone on.
static void meter(bool is_stopping) {
    static _Atomic int64_t last_dirty, last_active, last_purged;
    static _Thread_local int64_t last_freed __attribute__((tls_model("initial-exec")));
    int saved_errno = errno;
    uint64_t epoch = 1;
    bool failed = je_mallctl("epoch", NULL, NULL, &epoch, sizeof epoch) != 0;
    int64_t page = size_figure("arenas.page", &failed);
    int64_t dirty = page * size_figure(ALL_ARENAS "pdirty", &failed);
    int64_t active = size_figure("stats.active", &failed);
    int64_t purged = page * figure(ALL_ARENAS "dirty_purged", sizeof(uint64_t), &failed);
    int64_t freed = figure("thread.deallocated", sizeof(uint64_t), &failed);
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

// Returns what the program holds, or 0 if jemalloc does not say.
static uint64_t add_jemalloc_facts(struct profile *findings) {
    bool failed = false;
    int64_t page = size_figure("arenas.page", &failed);
    int64_t allocated = size_figure("stats.allocated", &failed);
    int64_t active = size_figure("stats.active", &failed);
    int64_t dirty = page * size_figure(ALL_ARENAS "pdirty", &failed);
    int64_t muzzy = page * size_figure(ALL_ARENAS "pmuzzy", &failed);
    int64_t cached = size_figure(ALL_ARENAS "tcache_bytes", &failed);
    int64_t slab_free = free_in_slabs(&failed);
    // Some metadata, such as each thread's cache, is allocated as the program's objects are.
    int64_t internal = size_figure(ALL_ARENAS "internal", &failed);
    int64_t metadata = size_figure("stats.resident", &failed) - active - dirty + internal;
    // jemalloc takes a leaf to be resident, but a small heap touches little of its only one.
    int64_t mapped = size_figure("stats.mapped", &failed) + size_figure("stats.retained", &failed);
    if (failed)
        return 0;
    if (page == SMALLEST_PAGE)
        metadata -= at_least_zero((int64_t)PAGE_MAP_LEAF_BYTES - mapped / page * 8);

    int64_t held = at_least_zero(active - slab_free - cached - internal);
    int64_t own = smaller(left_by_dumps, dirty);
    const struct {
        const char *key;
        int64_t bytes;
    } facts[] = {
        {"#" FACT_MEMORY_HELD, held},
        {"#" FACT_MEMORY_SPARE, active - slab_free - allocated},
        {"#" FACT_MEMORY_CACHED, cached},
        {"#" FACT_MEMORY_SLAB_FREE, slab_free},
        {"#" FACT_MEMORY_UNRETURNED, dirty + muzzy - own},
        {"#" FACT_MEMORY_LEFT_BY_DUMPS, own},
        {"#" FACT_MEMORY_METADATA, metadata},
    };
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        profile_add_fact(findings, facts[i].key, "%" PRId64, at_least_zero(facts[i].bytes));
    return held;
}

static bool jemalloc_asks_for_huge_pages(void) {
    const char *mode;
    size_t size = sizeof mode;
    return je_mallctl("opt.thp", &mode, &size, NULL, 0) == 0 && strcmp(mode, "always") == 0;
}

// It relies on the meter having just run.
static void measure(struct profile *findings) {
    struct resident_request request = {.ledger = &OWN_LEDGER,
                                       .ledger_address = (uintptr_t)ledger,
                                       .held_bytes = add_jemalloc_facts(findings)};
    struct resident resident = resident_measure(&request);
    resident.has_huge_pages |= jemalloc_asks_for_huge_pages();
    resident_add_facts(&resident, findings);
}

const struct memory_survey JEMALLOC_SURVEY = {measure, meter};
