// Where jemalloc keeps its private state. It has no call that lists a heap's objects, and its
// statistics take locks, so both are read from its structures, whose layouts are pinned here.
//
// The build fails unless alloc/jemalloc/probe.c proves one of them against the very archive that is
// linked. Nothing here allocates, locks or touches errno.
#pragma once

#include <stdint.h>

// The library publishes one of these, and the ledger's anchor points to it. Commands of other
// releases read it, so it may only grow at its end.
struct jemalloc_handle {
    uint32_t size_bytes; // of this structure
    uint32_t layout;     // a layout's number
    uint32_t unused;
    char version[20];
    // The addresses of jemalloc's variables, whose own names are in the comments.
    uint64_t page_map;              // arena_emap_global
    uint64_t arenas;                // arenas
    uint64_t bin_infos;             // bin_infos
    uint64_t large_pad;             // sz_large_pad
    uint64_t uses_hpa;              // opt_hpa
    uint64_t junks_on_free;         // opt_junk_free
    uint64_t huge_page_mode;        // opt_thp
    uint64_t rounds_large_to_pages; // opt_disable_large_size_classes, or 0 before 5.3.1
};

// Offsets and sizes are in bytes. The comments give jemalloc's names for the fields.
struct jemalloc_counter_layout {
    unsigned arena_internal;      // arena_t.stats.internal
    unsigned arena_large_classes; // arena_t.stats.lstats
    unsigned large_class_bytes;   // sizeof(arena_stats_large_t)
    unsigned large_class_count;   // SC_NSIZES - SC_NBINS
    unsigned arena_active;        // arena_t.pa_shard.nactive
    unsigned arena_dirty;         // arena_t.pa_shard.pac.ecache_dirty.eset.npages
    unsigned arena_muzzy;         // the same in ecache_muzzy
    unsigned arena_retained;      // the same in ecache_retained
    unsigned extent_set_bytes;    // sizeof(eset_t)
    unsigned arena_bins;          // arena_t.bins
    unsigned bin_bytes;           // sizeof(bin_t)
    unsigned bin_used;            // bin_t.stats.curregs
    unsigned base_resident;       // base_t.resident
};

struct jemalloc_layout {
    const char *version;
    uint32_t number;            // is published, so it keeps its meaning for ever
    unsigned page_bits;         // LG_PAGE
    unsigned small_class_count; // SC_NBINS
    unsigned page_map_root;     // rtree_t.root
    unsigned bin_info_bytes;    // sizeof(bin_info_t)
    unsigned arena_caches;      // arena_t.tcache_ql
    unsigned arena_base;        // arena_t.base
    unsigned base_blocks;       // base_t.blocks
    unsigned thread_bytes;      // sizeof(tsd_t)
    unsigned thread_cache;      // tsd_t.tcache_slow
    unsigned cache_storage;     // tcache_slow_t.dyn_alloc
    unsigned cache_fast_part;   // tcache_slow_t.tcache
    unsigned cache_bin_count;   // TCACHE_NBINS_MAX
    struct jemalloc_counter_layout counters;
};

// Returns NULL for a number that this release does not know. Numbers run from 1, with no gap.
const struct jemalloc_layout *jemalloc_layout_find(uint32_t number);
