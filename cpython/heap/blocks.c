#include "cpython/heap/blocks.h"

#include "cpython/heap/types.h"
#include "cpython/text.h"
#include "dump/base/bisect.h"

#include <stdlib.h>
#include <string.h>

enum { POOL_BYTES = 16384, POOL_SIZE_STEP = 16, POOL_SIZE_CLASSES = 32 };
_Static_assert((int)POOL_BYTES == (int)PYTHON_PIECE_BYTES, "a pool is read at one moment");

#define MOST_BLOCKS (UINT32_C(1) << 31) // the roots need numbers too

struct pool_header {
    uint32_t used_count, padding;
    uint64_t first_free, next_pool, previous_pool;
    uint32_t arena, size_class;
    uint32_t untouched_offset; // no block from here on has been handed out
    uint32_t last_offset;      // at which a block could start
};

static void add_if_pool(struct heap *heap, uint64_t address) {
    struct pool_header header;
    memcpy(&header, piece_at(&heap->memory, address), sizeof header);
    uint32_t block_bytes = (header.size_class + 1) * POOL_SIZE_STEP;
    if (header.size_class >= POOL_SIZE_CLASSES || header.last_offset != POOL_BYTES - block_bytes ||
        header.untouched_offset <= sizeof header || header.untouched_offset > POOL_BYTES ||
        (header.untouched_offset - sizeof header) % block_bytes)
        return;
    *ARRAY_EXTEND(heap->runs, 1) =
        (struct run){address + sizeof header, block_bytes, .first_id = NO_NODE,
                     .count = (POOL_BYTES - sizeof header) / block_bytes};
}

static int by_start(const void *left, const void *right) {
    const struct run *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

static uint64_t limit_of(const struct run *run) {
    return run->start + run->count * run->block_bytes;
}

static void mark_pool(struct heap *heap, const struct run *run) {
    uint64_t pool = run->start - sizeof(struct pool_header);
    const uint64_t *words = piece_at(&heap->memory, pool);
    struct pool_header header;
    memcpy(&header, words, sizeof header);
    // A pool that has emptied may have been given to another size since it was listed.
    if (!header.used_count || header.last_offset != POOL_BYTES - run->block_bytes)
        return;
    struct block *blocks = &heap->blocks[run->first_id];
    for (uint32_t slot = 0;
         slot < run->count && sizeof header + slot * run->block_bytes < header.untouched_offset;
         slot++)
        blocks[slot].state = BLOCK_RAW;
    for (uint64_t next = header.first_free; next >= run->start && next < limit_of(run);
         next = words[(next - pool) / WORD]) {
        struct block *block = &blocks[(next - run->start) / run->block_bytes];
        if (block->state == BLOCK_FREE)
            break;
        block->state = BLOCK_FREE;
    }
    heap->pooled_count += header.used_count <= run->count ? header.used_count : 0;
}

bool blocks_list(struct heap *heap) {
    const struct python_process *process = heap->process;
    for (const struct block_run *run = process->runs; run < process->runs + process->run_count;
         run++)
        *ARRAY_EXTEND(heap->runs, 1) = (struct run){run->start, run->block_bytes, 0, run->count};
    for (const struct outer_span *span = process->spans;
         span < process->spans + process->span_count; span++) {
        heap->total_bytes += span->limit - span->start;
        for (uint64_t pool = (span->start + POOL_BYTES - 1) / POOL_BYTES * POOL_BYTES;
             span->is_anonymous && pool >= span->start && pool < span->limit; pool += POOL_BYTES)
            add_if_pool(heap, pool);
    }
    if (!heap->runs.count)
        return true;
    qsort(heap->runs.items, heap->runs.count, sizeof *heap->runs.items, by_start);
    uint64_t count = 0;
    ARRAY_EACH (run, heap->runs) {
        if (run->first_id != NO_NODE)
            heap->total_bytes += run->count * run->block_bytes;
        run->first_id = (uint32_t)count;
        if ((count += run->count) > MOST_BLOCKS)
            return false;
    }
    heap->block_count = (uint32_t)count;
    heap->lowest = heap->runs.items[0].start / PAGE_BYTES * PAGE_BYTES;
    heap->highest = limit_of(&heap->runs.items[heap->runs.count - 1]);
    heap->known_pages = calloc(KNOWN_PAGES, sizeof *heap->known_pages);
    return true;
}

uint32_t search_runs(const struct heap *heap, uint64_t page) {
    const struct run *runs = heap->runs.items;
    size_t begun = COUNT_WHILE(i, heap->runs.count, runs[i].start / PAGE_BYTES <= page);
    return begun && limit_of(&runs[begun - 1]) > page * PAGE_BYTES ? (uint32_t)begun - 1 : NO_NODE;
}

struct extent extent_of(struct heap *heap, uint32_t id) {
    const struct run *run = &heap->runs.items[heap->last_run];
    if (id - run->first_id >= run->count) {
        size_t begun = COUNT_WHILE(i, heap->runs.count, heap->runs.items[i].first_id <= id);
        run = &heap->runs.items[heap->last_run = (uint32_t)begun - 1];
    }
    uint64_t start = run->start + (id - run->first_id) * run->block_bytes;
    return (struct extent){start, start + run->block_bytes};
}

static bool is_leaf(struct heap *heap, const struct type *type, uint64_t object) {
    if (type->is_subclass || type->kind != KIND_STR)
        return !type->is_subclass && type->kind == KIND_PLAIN;
    uint32_t flags = (uint32_t)word_of(heap, object, python_text_flags_offset(&heap->layout));
    return python_text_of(&heap->layout, flags).offset == heap->layout.ascii_text;
}

// Text that C code has put in a block may be followed by the stale type of an earlier object.
static bool fits(struct heap *heap, const struct type *type, uint64_t object, uint64_t size) {
    enum { ADDRESS_BITS = 48 };
    bool is_compact = type->kind == KIND_STR && !type->is_subclass;
    return size >= (is_compact ? heap->layout.ascii_text : type->basic_bytes) &&
           (!(type->flags & TYPE_IS_COLLECTED) ||
            word_of(heap, object - COLLECTOR_LINK_BYTES, 0) >> ADDRESS_BITS == 0);
}

// A block is an object if a pointer to a type follows a prefix, and that type asks for that prefix.
static void classify(struct heap *heap, struct block *block, uint64_t start, uint64_t size) {
    for (uint64_t prefix = 0;
         prefix <= COLLECTOR_LINK_BYTES + MANAGED_BYTES && prefix + OBJECT_HEADER_BYTES <= size;
         prefix += COLLECTOR_LINK_BYTES) {
        uint64_t object = start + prefix, count = word_of(heap, object, 0);
        if (!could_be_reference_count(count) || !(count || prefix))
            continue;
        uint32_t number = type_at(heap, word_of(heap, object, OBJECT_TYPE));
        const struct type *type = number == NO_NODE ? NULL : &heap->types.items[number];
        if (!type || type->prefix_bytes != prefix || !fits(heap, type, object, size - prefix))
            continue;
        block->type = number;
        block->state = !count                        ? BLOCK_SPARE
                       : is_leaf(heap, type, object) ? BLOCK_LEAF
                                                     : BLOCK_OBJECT;
        if (count && type->kind == KIND_MODULE)
            *ARRAY_EXTEND(heap->modules, 1) = object;
        return;
    }
}

static void mark_mallocs(struct heap *heap, const struct run *run, uint32_t first_bit) {
    for (uint64_t slot = 0, bit = first_bit; slot < run->count; slot++, bit++)
        if (heap->process->used[bit / 64] >> bit % 64 & 1)
            heap->blocks[run->first_id + slot].state = BLOCK_RAW;
}

void blocks_classify(struct heap *heap) {
    const struct python_process *process = heap->process;
    heap->blocks = calloc(heap->block_count + 1, sizeof *heap->blocks);
    size_t next_mallocs = 0;
    ARRAY_EACH (run, heap->runs) {
        if (next_mallocs < process->run_count && process->runs[next_mallocs].start == run->start)
            mark_mallocs(heap, run, process->runs[next_mallocs++].first_bit);
        else if (run->start % POOL_BYTES == sizeof(struct pool_header))
            mark_pool(heap, run);
        for (uint32_t slot = 0; slot < run->count; slot++) {
            struct block *block = &heap->blocks[run->first_id + slot];
            block->parent = NO_NODE;
            if (block->state == BLOCK_RAW)
                classify(heap, block, run->start + slot * run->block_bytes, run->block_bytes);
        }
    }
}
