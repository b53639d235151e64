#include "dump/memory/allocator_state.h"

#include "dump/base/count_of.h"
#include "dump/base/units.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

// With pages of 4 KiB, jemalloc's map of them comes in leaves of 2 MiB, with 8 bytes for each page.
#define SMALL_PAGE_BYTES (4 * KIB)
#define PAGE_MAP_LEAF_BYTES (2 * MIB)

// Each costs two system calls. Any more are taken to be resident.
enum { MOST_FREE_RANGES = 4096 };

enum { HUGE_PAGES_ALWAYS = 1 }; // jemalloc's thp_mode_always

struct size_classes usual_size_classes(void) {
    uint64_t page_bytes = sysconf(_SC_PAGESIZE);
    return (struct size_classes){.page_bytes = page_bytes, .spare_bytes = page_bytes};
}

// These are plain variables, so they can be read whatever the layout of jemalloc's structures.
static void read_settings(const struct jemalloc_heap *heap, struct allocator_state *state) {
    const struct jemalloc_handle *handle = &heap->handle;
    uint64_t pad;
    uint8_t flag;
    uint32_t mode;
    // The pad is one of jemalloc's pages, unless the option cache_oblivious is off.
    if (memory_read(&heap->source, handle->large_pad, &pad, sizeof pad) && pad <= GIB) {
        state->classes.spare_bytes = pad;
        state->classes.page_bytes = pad ? pad : state->classes.page_bytes;
    }
    if (heap->layout)
        state->classes.page_bytes = UINT64_C(1) << heap->layout->page_bits;
    state->classes.rounds_large_to_pages =
        memory_read(&heap->source, handle->rounds_large_to_pages, &flag, sizeof flag) && flag;
    state->asks_for_huge_pages =
        memory_read(&heap->source, handle->huge_page_mode, &mode, sizeof mode) &&
        mode == HUGE_PAGES_ALWAYS;
}

static bool take_first(void *address, uint64_t arena) {
    *(uint64_t *)address = arena;
    return false;
}

// The kernel puts mappings side by side, so the heap is near its first arena.
static unsigned count_leaves(const struct jemalloc_heap *heap) {
    uint64_t arena = 0;
    jemalloc_each_arena(heap, take_first, &arena);
    return jemalloc_count_leaves_near(heap, arena);
}

struct allocator_state allocator_state_read(struct memory_source source, uint64_t handle_address) {
    struct allocator_state state = {
        .source = source, .handle_address = handle_address, .classes = usual_size_classes()};
    struct jemalloc_heap *heap = handle_address ? malloc(sizeof *heap) : NULL;
    if (!heap)
        return state;
    enum jemalloc_status status = jemalloc_open(heap, source, handle_address);
    if (status != JEMALLOC_UNREADABLE && status != JEMALLOC_DAMAGED)
        read_settings(heap, &state);
    state.has_counters = status == JEMALLOC_OK && jemalloc_read_counters(heap, &state.counters);
    state.leaf_count = state.has_counters ? count_leaves(heap) : 0;
    free(heap);
    return state;
}

struct free_pages {
    struct page_counter *counter;
    uint64_t ranges_left, bytes_left;
    uint64_t untouched_bytes;
};

static bool count_untouched(void *context, uint64_t start, uint64_t size_bytes) {
    struct free_pages *pages = context;
    if (!size_bytes || size_bytes > pages->bytes_left)
        return false;
    uint64_t resident_bytes = resident_between(pages->counter, start, start + size_bytes);
    if (pages->counter->failed)
        return false;
    pages->untouched_bytes += counter_less(size_bytes, resident_bytes);
    pages->bytes_left -= size_bytes;
    return --pages->ranges_left > 0;
}

// A program may free what it never touched. And jemalloc 5.3.1 takes up to a quarter more than a
// large object needs, and keeps the rest among its dirty pages.
uint64_t allocator_untouched_free_bytes(const struct allocator_state *state,
                                        struct page_counter *counter) {
    struct free_pages pages = {counter, MOST_FREE_RANGES, state->counters.dirty_bytes, 0};
    struct jemalloc_heap *heap = state->has_counters ? malloc(sizeof *heap) : NULL;
    if (heap && jemalloc_open(heap, state->source, state->handle_address) == JEMALLOC_OK)
        jemalloc_each_dirty_range(heap, count_untouched, &pages);
    free(heap);
    return pages.untouched_bytes;
}

// jemalloc takes each leaf of its page map to be resident as a whole, but a heap touches only the
// entries of its own pages. Even a small heap has two leaves if it lies across a multiple of 1 GiB.
static uint64_t metadata_bytes(const struct allocator_state *state) {
    const struct jemalloc_counters *counters = &state->counters;
    uint64_t heap_bytes = counters->active_bytes + counters->dirty_bytes + counters->muzzy_bytes +
                          counters->retained_bytes;
    uint64_t untouched = state->classes.page_bytes == SMALL_PAGE_BYTES
                             ? counter_less((state->leaf_count ?: 1) * PAGE_MAP_LEAF_BYTES,
                                            heap_bytes / SMALL_PAGE_BYTES * 8)
                             : 0;
    return counter_less(counters->base_bytes + counters->internal_bytes, untouched);
}

void allocator_state_add_facts(const struct allocator_state *state, struct profile *profile) {
    const struct jemalloc_counters *counters = &state->counters;
    const struct {
        const char *key;
        bool is_known;
        uint64_t value;
    } facts[] = {
        {"#" FACT_MEMORY_HELD, state->has_counters, jemalloc_held_bytes(counters)},
        {"#" FACT_MEMORY_SPARE, state->has_counters, counters->spare_bytes},
        {"#" FACT_MEMORY_CACHED, state->has_counters, counters->cached_bytes},
        {"#" FACT_MEMORY_SLAB_FREE, state->has_counters, counters->slab_free_bytes},
        {"#" FACT_MEMORY_UNRETURNED, state->has_counters,
         counters->dirty_bytes + counters->muzzy_bytes},
        {"#" FACT_MEMORY_METADATA, state->has_counters, metadata_bytes(state)},
        {"#" FACT_CLASSES_PAGE, true, state->classes.page_bytes},
        {"#" FACT_CLASSES_SPARE, true, state->classes.spare_bytes},
        {"#" FACT_CLASSES_LARGE_IN_PAGES, true, state->classes.rounds_large_to_pages},
    };
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        if (facts[i].is_known)
            profile_add_fact(profile, facts[i].key, "%" PRIu64, facts[i].value);
}
