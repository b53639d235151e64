// jemalloc's statistics, read straight from its arenas. mallctl would take its locks, and can be
// called only inside the process. In a running process the counters are not of one instant.
#pragma once

#include "dump/memory/jemalloc_walk.h"

// Summed over the arenas. Pages count whether or not they were ever touched.
struct jemalloc_counters {
    uint64_t active_bytes;    // the pages of slabs and of large objects
    uint64_t slab_free_bytes; // of those, the free slots in slabs
    uint64_t spare_bytes;     // and what large objects have beyond their classes
    uint64_t cached_bytes;    // and the free objects in thread caches
    uint64_t internal_bytes;  // and the objects that jemalloc has allocated for itself
    uint64_t dirty_bytes;     // free pages that are kept for reuse
    uint64_t muzzy_bytes;     // free pages that the kernel may take back if it runs short
    uint64_t retained_bytes;  // addresses whose pages have been given back
    uint64_t base_bytes;      // jemalloc's records, as far as it takes them to be resident
};

// Fails if an arena cannot be read. It allocates a buffer, and takes no lock.
bool jemalloc_read_counters(const struct jemalloc_heap *heap, struct jemalloc_counters *counters);

// The same for slab_free_bytes alone, which it adds to `by_class`, by the heap's small classes.
bool jemalloc_read_slab_free_bytes(const struct jemalloc_heap *heap, uint64_t *by_class);

// Visits the runs of dirty pages, the oldest of each arena first. In a running process it may miss
// some. The visitor must end the walk at some point, as damage can make it endless.
bool jemalloc_each_dirty_range(const struct jemalloc_heap *heap, jemalloc_range_visitor *visit,
                               void *context);

// What is left of one counter after others are taken from it. As they were read at different
// moments, the difference can dip below 0.
static inline uint64_t counter_less(uint64_t counter, uint64_t others) {
    return counter > others ? counter - others : 0;
}

// The program's live objects, with their padding and spare pages.
static inline uint64_t jemalloc_held_bytes(const struct jemalloc_counters *counters) {
    return counter_less(counters->active_bytes, counters->slab_free_bytes + counters->cached_bytes +
                                                    counters->internal_bytes);
}
