#include "tools/scan/sweep.h"

#include "dump/base/units.h"
#include "tools/base/human.h"
#include "tools/base/memory.h"
#include "tools/base/progress.h"
#include "tools/scan/registers.h"

#include <sys/param.h>

// It fits the processor's cache, and the kernel holds the target's mmap lock for one page at most.
#define BUFFER_BYTES (128 * KIB)
#define SMALLEST_PAGE_BYTES (4 * KIB)

// The start of the made stack that an address is in, or 0. Of several that fit, some are gone, and
// the highest start takes the least for dead.
static uint64_t made_stack_at(const struct check_notes *notes, uint64_t address) {
    uint64_t start = 0;
    for (size_t i = 0; notes->has_made_stacks && i < MADE_STACK_SLOTS; i++) {
        const struct made_stack *stack = &notes->made_stacks[i];
        if (stack->start <= address && address < stack->limit)
            start = MAX(start, stack->start);
    }
    return start;
}

static void apply_notes(struct sweep *sweep, const struct check_notes *notes) {
    for (size_t i = 0; i < QUARANTINE_SLOTS; i++)
        heap_map_drop(&sweep->map, notes->quarantine[i]);
    ARRAY_EACH (thread, sweep->space.threads) {
        const struct module *caller = modules_find(&sweep->scanned->modules, thread->waits_at);
        if (caller && caller->is_runtime)
            registers_drop_scratch(thread);
    }
    ARRAY_EACH (thread, sweep->space.threads)
        if ((thread->made_stack_start = made_stack_at(notes, thread->stack_pointer)))
            *APPEND(sweep->dead_in_heap) =
                (struct span){roundup(thread->made_stack_start, 8), thread->stack_pointer / 8 * 8};
    for (size_t i = 0; sweep->dead_in_heap.count && i < DEPARTURE_SLOTS; i++) {
        const struct departure *left = &notes->departures[i];
        if (left->stack_pointer && !made_stack_at(notes, left->stack_pointer) &&
            memory_word(&sweep->scanned->target->memory, left->stack_pointer) ==
                left->return_address)
            *APPEND(sweep->space.departures) = left->stack_pointer;
    }
}

bool sweep_start(struct sweep *sweep, struct scanned_heap *scanned, unsigned number,
                 struct failure *failure) {
    struct target *target = scanned->target;
    *sweep = (struct sweep){.scanned = scanned, .number = number};
    progress_show("pass %u: listing objects", number);
    // Mappings come first. Otherwise heap that is mapped in between would pass for a root.
    if (!target->survey(target, &sweep->space, failure) ||
        !heap_map_read(&sweep->map, &scanned->heap, target->name, scanned->allowed_bytes, failure))
        return false;
    struct span notes = {0};
    if (scanned->notes) {
        apply_notes(sweep, scanned->notes);
        notes =
            (struct span){scanned->notes_address, scanned->notes_address + sizeof *scanned->notes};
    }
    sweep->roots = find_root_spans(target, &sweep->space, &sweep->map, &scanned->modules, notes);
    sweep->buffer = malloc(BUFFER_BYTES);
    return true;
}

void sweep_end(struct sweep *sweep) {
    address_space_end(&sweep->space);
    heap_map_end(&sweep->map);
    free(sweep->roots.items);
    free(sweep->dead_in_heap.items);
    free(sweep->buffer);
    *sweep = (struct sweep){0};
}

// Buffers the first stored bytes from `start`, reading no further than `bound`.
static void fill_buffer(struct sweep *sweep, uint64_t start, uint64_t bound) {
    struct target *target = sweep->scanned->target;
    progress_show("pass %u: read %s; the heap has %s", sweep->number,
                  human_bytes((double)sweep->swept_bytes).text,
                  human_bytes((double)sweep->map.used_bytes).text);
    sweep->empty_from = start;
    for (uint64_t size; (size = target->find_stored(target, &start, bound));) {
        size = MIN(size, BUFFER_BYTES);
        uint64_t in_page = MIN(size, SMALLEST_PAGE_BYTES - start % SMALLEST_PAGE_BYTES);
        // A read fails if part of the range has just been unmapped. The rest must still be seen.
        bool is_read = memory_read(&target->memory, start, sweep->buffer, size);
        if (is_read || memory_read(&target->memory, start, sweep->buffer, in_page)) {
            sweep->buffered = (struct span){start, start + (is_read ? size : in_page)};
            sweep->swept_bytes += sweep->buffered.limit - start;
            if (sweep->number == 1) // later passes look up few of the words
                heap_map_prefetch(&sweep->map, sweep->buffer, (sweep->buffered.limit - start) / 8);
            return;
        }
        start += in_page;
    }
    sweep->buffered = (struct span){bound, bound};
}

// Gives the next stored words of `*rest`, and takes them off it. False when there are none.
static bool next_words(struct sweep *sweep, struct span *rest, uint64_t bound,
                       struct words *words) {
    while (rest->start < rest->limit) {
        if (rest->start < sweep->empty_from || rest->start >= sweep->buffered.limit)
            fill_buffer(sweep, rest->start, bound);
        uint64_t start = MAX(rest->start, sweep->buffered.start);
        uint64_t limit = MIN(rest->limit, sweep->buffered.limit);
        rest->start = MAX(start, limit);
        if (start < limit) {
            *words = (struct words){sweep->buffer + (start - sweep->buffered.start) / 8,
                                    (limit - start) / 8, start};
            return true;
        }
    }
    return false;
}

static bool sweep_root(struct sweep *sweep, const struct sweep_visitor *visitor,
                       const struct root_span *span) {
    if (span->words)
        return visitor->root(visitor->context, span,
                             (struct words){span->words, span->limit / 8, 0});
    struct span rest = {span->start / 8 * 8, span->limit / 8 * 8};
    for (struct words words; next_words(sweep, &rest, span->limit / 8 * 8, &words);)
        if (!visitor->root(visitor->context, span, words))
            return false;
    return true;
}

static inline bool sweep_part(struct sweep *sweep, const struct sweep_visitor *visitor,
                              const struct swept_object *object, struct span rest, uint64_t bound) {
    if (rest.start >= sweep->buffered.start && rest.limit <= sweep->buffered.limit)
        return visitor->object(
            visitor->context, object,
            (struct words){sweep->buffer + (rest.start - sweep->buffered.start) / 8,
                           (rest.limit - rest.start) / 8, rest.start});
    for (struct words words; next_words(sweep, &rest, bound, &words);)
        if (!visitor->object(visitor->context, object, words))
            return false;
    return true;
}

static int by_start(const void *left, const void *right) {
    const struct span *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

static bool sweep_extent(struct sweep *sweep, const struct sweep_visitor *visitor,
                         const struct heap_extent *extent, uint64_t bound) {
    for (uint32_t slot = 0; slot < extent->object_count; slot++) {
        struct swept_object object = {extent->first_id + slot,
                                      extent->first_object + slot * extent->object_bytes,
                                      extent->object_bytes};
        if (!heap_map_is_used(&sweep->map, object.id))
            continue;
        if (!visitor->start_object(visitor->context, &object))
            return false;
        struct span rest = {object.address, object.address + object.size_bytes};
        ARRAY_EACH (dead, sweep->dead_in_heap) {
            if (dead->start < rest.start || dead->limit > rest.limit || dead->start >= dead->limit)
                continue;
            if (!sweep_part(sweep, visitor, &object, (struct span){rest.start, dead->start}, bound))
                return false;
            rest.start = dead->limit;
        }
        if (!sweep_part(sweep, visitor, &object, rest, bound))
            return false;
    }
    return true;
}

static uint64_t end_of_objects(const struct heap_extent *extent) {
    return extent->first_object + extent->object_count * extent->object_bytes;
}

bool sweep_run(struct sweep *sweep, const struct sweep_visitor *visitor) {
    SORT(sweep->dead_in_heap, by_start);
    ARRAY_EACH (span, sweep->roots)
        if (!sweep_root(sweep, visitor, span))
            return false;
    // Neighbouring extents are read together, which takes far fewer system calls.
    const struct heap_extent *last = sweep->map.extents.items;
    ARRAY_EACH (extent, sweep->map.extents) {
        for (last = MAX(last, extent);
             last + 1 < sweep->map.extents.items + sweep->map.extents.count &&
             last[1].first_object == end_of_objects(last);)
            last++;
        if (!sweep_extent(sweep, visitor, extent, end_of_objects(last)))
            return false;
    }
    return true;
}
