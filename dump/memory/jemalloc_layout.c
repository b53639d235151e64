// To pin another layout, configure jemalloc's source as the archive was configured, and print the
// offsets from a program that includes jemalloc_preamble.h and jemalloc_internal_includes.h, with
// JEMALLOC_NO_PRIVATE_NAMESPACE defined. The build then says whether the probe accepts it.
#include "dump/memory/jemalloc_layout.h"

#include "dump/base/count_of.h"

#include <stddef.h>

static const struct jemalloc_layout LAYOUTS[] = {
    // x86-64
    {.number = 1,
     .version = "5.3.0",
     .page_bits = 12,
     .small_class_count = 36,
     .page_map_root = 120,
     .bin_info_bytes = 40,
     .arena_caches = 10392,
     .arena_base = 78936,
     .base_blocks = 160,
     .thread_bytes = 2632,
     .thread_cache = 256,
     .cache_storage = 160,
     .cache_fast_part = 168,
     .cache_bin_count = 73},
    // x86-64
    {.number = 2,
     .version = "5.3.1",
     .page_bits = 12,
     .small_class_count = 36,
     .page_map_root = 120,
     .bin_info_bytes = 40,
     .arena_caches = 11976,
     .arena_base = 80648,
     .base_blocks = 160,
     .thread_bytes = 1976,
     .thread_cache = 304,
     .cache_storage = 224,
     .cache_fast_part = 232,
     .cache_bin_count = 41},
    // aarch64
    {.number = 3,
     .version = "5.3.0",
     .page_bits = 16,
     .small_class_count = 52,
     .page_map_root = 128,
     .bin_info_bytes = 88,
     .arena_caches = 9624,
     .arena_base = 73608,
     .base_blocks = 168,
     .thread_bytes = 2696,
     .thread_cache = 272,
     .cache_storage = 208,
     .cache_fast_part = 216,
     .cache_bin_count = 73},
    // aarch64
    {.number = 4,
     .version = "5.3.1",
     .page_bits = 16,
     .small_class_count = 52,
     .page_map_root = 128,
     .bin_info_bytes = 88,
     .arena_caches = 11080,
     .arena_base = 75144,
     .base_blocks = 168,
     .thread_bytes = 2432,
     .thread_cache = 312,
     .cache_storage = 288,
     .cache_fast_part = 296,
     .cache_bin_count = 57},
};

const struct jemalloc_layout *jemalloc_layout_find(uint32_t number) {
    for (size_t i = 0; i < COUNT_OF(LAYOUTS); i++)
        if (LAYOUTS[i].number == number)
            return &LAYOUTS[i];
    return NULL;
}
