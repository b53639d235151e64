#include "dump/memory/jemalloc_counters.h"

#include <stdlib.h>

// Each read may be a system call, so arrays are read this much at a time.
enum { BUFFER_BYTES = 16384 };

// From the count of a bin's used objects to the count of its slabs, in every pinned layout.
enum { BIN_SLABS_AFTER_USED = 40 };

enum { STATE_SHIFT = 17, STATE_MASK = 7, STATE_DIRTY = 1 }; // in an extent's bits

struct counting {
    const struct jemalloc_heap *heap;
    struct jemalloc_counters *sum;
    uint64_t *free_by_class; // or NULL
    bool has_failed;
    uint64_t buffered_from, buffered_to;
    uint64_t buffer[BUFFER_BYTES / 8];
};

static uint64_t word_at(struct counting *counting, uint64_t address) {
    uint64_t word = 0;
    counting->has_failed |= !memory_read(&counting->heap->source, address, &word, sizeof word);
    return word;
}

// For words that are read in rising order, from an array that ends at `array_end`.
static uint64_t word_in_array(struct counting *counting, uint64_t address, uint64_t array_end) {
    if (address < counting->buffered_from || address >= counting->buffered_to) {
        size_t size = array_end - address < BUFFER_BYTES ? array_end - address : BUFFER_BYTES;
        counting->has_failed |=
            !memory_read(&counting->heap->source, address, counting->buffer, size);
        counting->buffered_from = address;
        counting->buffered_to = address + size;
    }
    return counting->buffer[(address - counting->buffered_from) / 8];
}

// An arena has a bin for each shard of each small class.
static uint64_t free_in_slabs(struct counting *counting, uint64_t arena) {
    const struct jemalloc_heap *heap = counting->heap;
    const struct jemalloc_counter_layout *layout = &heap->layout->counters;
    uint64_t bin = arena + layout->arena_bins, end = bin, free_bytes = 0;
    for (unsigned i = 0; i < heap->layout->small_class_count; i++)
        end += heap->small_classes[i].shard_count * layout->bin_bytes;
    for (unsigned i = 0; i < heap->layout->small_class_count; i++) {
        const struct jemalloc_small_class *class = &heap->small_classes[i];
        for (uint64_t shard = 0; shard < class->shard_count; shard++, bin += layout->bin_bytes) {
            uint64_t used = word_in_array(counting, bin + layout->bin_used, end);
            uint64_t slabs =
                word_in_array(counting, bin + layout->bin_used + BIN_SLABS_AFTER_USED, end);
            uint64_t bytes = counter_less(slabs * class->object_count, used) * class->object_bytes;
            free_bytes += bytes;
            if (counting->free_by_class)
                counting->free_by_class[i] += bytes;
        }
    }
    return free_bytes;
}

// The record of each large class starts with its numbers of allocations and of frees.
static uint64_t large_object_count(struct counting *counting, uint64_t arena) {
    const struct jemalloc_counter_layout *layout = &counting->heap->layout->counters;
    uint64_t record = arena + layout->arena_large_classes, count = 0;
    uint64_t end = record + (uint64_t)layout->large_class_count * layout->large_class_bytes;
    for (; record < end; record += layout->large_class_bytes) {
        uint64_t allocations = word_in_array(counting, record, end);
        count += counter_less(allocations, word_in_array(counting, record + 8, end));
    }
    return count;
}

// Free extents of each state are in two sets: those with guard pages, and those without.
static uint64_t free_page_bytes(struct counting *counting, uint64_t page_count_address) {
    const struct jemalloc_layout *layout = counting->heap->layout;
    uint64_t pages = word_at(counting, page_count_address) +
                     word_at(counting, page_count_address + layout->counters.extent_set_bytes);
    return pages << layout->page_bits;
}

static bool count_arena(void *context, uint64_t arena) {
    struct counting *counting = context;
    const struct jemalloc_heap *heap = counting->heap;
    const struct jemalloc_counter_layout *layout = &heap->layout->counters;
    struct jemalloc_counters *sum = counting->sum;
    if (arena >> JEMALLOC_ADDRESS_BITS)
        return false;
    sum->active_bytes += word_at(counting, arena + layout->arena_active) << heap->layout->page_bits;
    sum->slab_free_bytes += free_in_slabs(counting, arena);
    sum->spare_bytes += large_object_count(counting, arena) * heap->large_pad;
    sum->internal_bytes += word_at(counting, arena + layout->arena_internal);
    sum->dirty_bytes += free_page_bytes(counting, arena + layout->arena_dirty);
    sum->muzzy_bytes += free_page_bytes(counting, arena + layout->arena_muzzy);
    sum->retained_bytes += free_page_bytes(counting, arena + layout->arena_retained);
    uint64_t base = word_at(counting, arena + heap->layout->arena_base);
    sum->base_bytes += word_at(counting, base + layout->base_resident);
    return !counting->has_failed;
}

bool jemalloc_read_counters(const struct jemalloc_heap *heap, struct jemalloc_counters *counters) {
    struct counting *counting = calloc(1, sizeof *counting);
    if (!counting)
        return false;
    *counters = (struct jemalloc_counters){0};
    counting->heap = heap;
    counting->sum = counters;
    bool is_read = jemalloc_each_arena(heap, count_arena, counting);
    free(counting);
    counters->cached_bytes = jemalloc_cached_bytes(heap);
    return is_read && counters->base_bytes; // there is always an arena, and it has records
}

static bool count_slabs(void *context, uint64_t arena) {
    struct counting *counting = context;
    if (arena >> JEMALLOC_ADDRESS_BITS)
        return false;
    free_in_slabs(counting, arena);
    return !counting->has_failed;
}

bool jemalloc_read_slab_free_bytes(const struct jemalloc_heap *heap, uint64_t *by_class) {
    struct counting *counting = calloc(1, sizeof *counting);
    if (!counting)
        return false;
    counting->heap = heap;
    counting->free_by_class = by_class;
    bool is_read = jemalloc_each_arena(heap, count_slabs, counting);
    free(counting);
    return is_read;
}

struct dirty_walk {
    const struct jemalloc_heap *heap;
    jemalloc_range_visitor *visit;
    void *context;
};

// An arena's dirty extents are in a ring, whose head is the word before their count of pages.
static bool visit_dirty_ranges(void *context, uint64_t arena) {
    const struct dirty_walk *walk = context;
    const struct jemalloc_heap *heap = walk->heap;
    uint64_t page_mask = ~((UINT64_C(1) << heap->layout->page_bits) - 1);
    uint64_t first = memory_word(&heap->source, arena + heap->layout->counters.arena_dirty - 8);
    struct {
        uint64_t bits, address, size_and_serial, unused[5], next;
    } record; // the start of a free extent's edata_t
    for (uint64_t at = first; at;
         at = record.next == first || record.next == at ? 0 : record.next) {
        if (!memory_read(&heap->source, at, &record, sizeof record) ||
            (record.bits >> STATE_SHIFT & STATE_MASK) != STATE_DIRTY)
            break; // it has been taken into use since
        if (!walk->visit(walk->context, record.address & page_mask,
                         record.size_and_serial & page_mask))
            return false;
    }
    return true;
}

bool jemalloc_each_dirty_range(const struct jemalloc_heap *heap, jemalloc_range_visitor *visit,
                               void *context) {
    return jemalloc_each_arena(heap, visit_dirty_ranges,
                               &(struct dirty_walk){heap, visit, context});
}
