// Tells readers where the linked jemalloc keeps its state. See dump/memory/jemalloc_layout.h.
#pragma once

#include "alloc/jemalloc/version.h"
#include "dump/memory/jemalloc_layout.h"

#pragma GCC visibility push(hidden)
extern struct jemalloc_handle jemalloc_handle;

// jemalloc's private variables. They are weak, so that a version which lacks one still links, and
// then fails the probe.
extern char je_arena_emap_global[] __attribute__((weak));
extern char je_arenas[] __attribute__((weak));
extern char je_bin_infos[] __attribute__((weak));
extern char je_sz_large_pad[] __attribute__((weak));
extern char je_opt_hpa[] __attribute__((weak));
extern char je_opt_junk_free[] __attribute__((weak));
extern char je_opt_thp[] __attribute__((weak));
extern char je_opt_disable_large_size_classes[] __attribute__((weak));
#pragma GCC visibility pop

// An initialiser for the library's handle, and for those that the probe tries.
#define JEMALLOC_HANDLE(layout_number)                                                         \
    {                                                                                          \
        .size_bytes = sizeof(struct jemalloc_handle), .layout = (layout_number),               \
        .version = JEMALLOC_ARCHIVE_VERSION, .page_map = (uintptr_t)je_arena_emap_global,      \
        .arenas = (uintptr_t)je_arenas, .bin_infos = (uintptr_t)je_bin_infos,                  \
        .large_pad = (uintptr_t)je_sz_large_pad, .uses_hpa = (uintptr_t)je_opt_hpa,            \
        .junks_on_free = (uintptr_t)je_opt_junk_free, .huge_page_mode = (uintptr_t)je_opt_thp, \
        .rounds_large_to_pages = (uintptr_t)je_opt_disable_large_size_classes,                 \
    }
