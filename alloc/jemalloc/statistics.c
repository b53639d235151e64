#include "alloc/jemalloc/statistics.h"

#include "alloc/jemalloc/calls.h"

#include <inttypes.h>
#include <stdio.h>

#define OF_ALL_ARENAS "stats.arenas." JEMALLOC_ALL_ARENAS "."

// Figures have 4 or 8 bytes.
static uint64_t figure(const char *name, size_t size, bool *failed) {
    union {
        uint32_t narrow;
        uint64_t wide;
    } value = {.wide = 0};
    *failed |= je_mallctl(name, &value, &size, NULL, 0) != 0;
    return size == sizeof value.narrow ? value.narrow : value.wide;
}

static uint64_t size_figure(const char *name, bool *failed) {
    return figure(name, sizeof(size_t), failed);
}

static uint64_t bin_figure(const char *prefix, uint64_t bin, const char *field, size_t size,
                           bool *failed) {
    char name[64];
    snprintf(name, sizeof name, "%s.%" PRIu64 ".%s", prefix, bin, field);
    return figure(name, size, failed);
}

static uint64_t free_in_slabs(bool *failed) {
    uint64_t bytes = 0, bins = figure("arenas.nbins", sizeof(unsigned), failed);
    for (uint64_t bin = 0; bin < bins; bin++) {
        uint64_t size = bin_figure("arenas.bin", bin, "size", sizeof(size_t), failed);
        uint64_t per_slab = bin_figure("arenas.bin", bin, "nregs", sizeof(uint32_t), failed);
        uint64_t slabs = bin_figure(OF_ALL_ARENAS "bins", bin, "curslabs", sizeof(size_t), failed);
        uint64_t used = bin_figure(OF_ALL_ARENAS "bins", bin, "curregs", sizeof(size_t), failed);
        bytes += counter_less(slabs * per_slab, used) * size;
    }
    return bytes;
}

bool jemalloc_ask_counters(struct jemalloc_counters *counters) {
    uint64_t epoch = 1; // writing it makes jemalloc gather its statistics afresh
    bool failed = je_mallctl("epoch", NULL, NULL, &epoch, sizeof epoch) != 0;
    uint64_t page_bytes = size_figure("arenas.page", &failed);
    *counters = (struct jemalloc_counters){
        .active_bytes = size_figure("stats.active", &failed),
        .slab_free_bytes = free_in_slabs(&failed),
        .cached_bytes = size_figure(OF_ALL_ARENAS "tcache_bytes", &failed),
        .internal_bytes = size_figure(OF_ALL_ARENAS "internal", &failed),
        .dirty_bytes = page_bytes * size_figure(OF_ALL_ARENAS "pdirty", &failed),
        .muzzy_bytes = page_bytes * size_figure(OF_ALL_ARENAS "pmuzzy", &failed),
        .retained_bytes = size_figure("stats.retained", &failed),
    };
    counters->spare_bytes =
        counter_less(counters->active_bytes,
                     counters->slab_free_bytes + size_figure("stats.allocated", &failed));
    counters->base_bytes = counter_less(size_figure("stats.resident", &failed),
                                        counters->active_bytes + counters->dirty_bytes);
    if (failed)
        *counters = (struct jemalloc_counters){0};
    return !failed;
}
