#include "cpython/heap/unreached.h"

#include "cpython/heap/search.h"

#include <stdlib.h>

struct tally {
    struct heap *heap;
    ARRAY(uint32_t) unreached, freed; // the second have lost their last pointer
};

static bool is_unreached(const struct heap *heap, uint32_t id) {
    return id != NO_NODE && heap->blocks[id].parent == NO_NODE;
}

static void count_pointer(void *context, const struct reference *reference) {
    struct heap *heap = ((struct tally *)context)->heap;
    uint32_t id = block_kept_by(heap, reference);
    if (is_unreached(heap, id))
        heap->blocks[id].pointer_count++;
}

static void drop_pointer(void *context, const struct reference *reference) {
    struct tally *tally = context;
    uint32_t id = block_kept_by(tally->heap, reference);
    struct block *block = is_unreached(tally->heap, id) ? &tally->heap->blocks[id] : NULL;
    if (block && block->pointer_count && --block->pointer_count == 0)
        *ARRAY_EXTEND(tally->freed, 1) = id;
}

// The objects come first, since they say which of the other blocks are their buffers.
static void count_pointers(struct tally *tally) {
    struct heap *heap = tally->heap;
    ARRAY_EACH (id, tally->unreached)
        heap->blocks[*id].pointer_count = 0;
    for (int wants_objects = 1; wants_objects >= 0; wants_objects--)
        ARRAY_EACH (id, tally->unreached)
            if (is_unreached(heap, *id) && is_object(&heap->blocks[*id]) == wants_objects)
                each_reference(heap, *id, &(struct visitor){count_pointer, tally});
}

// What an object's own count says of it. It is PYTHON_UNCLEAR if that is explained by the pointers.
static enum python_fate fate_by_count(struct heap *heap, uint32_t id) {
    enum { LEAST_IMMORTAL_COUNT = 1 << 29 };
    const struct block *block = &heap->blocks[id];
    uint32_t count = (uint32_t)word_of(heap, object_of(heap, id), 0);
    return count >= LEAST_IMMORTAL_COUNT   ? PYTHON_IMMORTAL
           : count <= block->pointer_count ? PYTHON_UNCLEAR
           : block->is_kept_by_text        ? PYTHON_TEXT
           : block->has_doubtful_pointer   ? PYTHON_DOUBTFUL
                                           : PYTHON_LOST;
}

static void claim_by_count(struct tally *tally, enum python_fate fate) {
    struct heap *heap = tally->heap;
    uint32_t root = add_root(heap, (struct root){FROM_NOWHERE, .span_or_fate = fate});
    ARRAY_EACH (id, tally->unreached)
        if (is_unreached(heap, *id) && is_object(&heap->blocks[*id]) &&
            fate_by_count(heap, *id) == fate)
            claim_with_all_below(heap, *id, root);
}

// Does what reference counting would: takes away each block that nothing points to, and its
// pointers. Whatever keeps a pointer is in a cycle, or hangs from one.
static void claim_cycles(struct tally *tally) {
    struct heap *heap = tally->heap;
    count_pointers(tally);
    ARRAY_EACH (id, tally->unreached)
        if (is_unreached(heap, *id) && !heap->blocks[*id].pointer_count)
            *ARRAY_EXTEND(tally->freed, 1) = *id;
    while (tally->freed.count)
        each_reference(heap, tally->freed.items[--tally->freed.count],
                       &(struct visitor){drop_pointer, tally});
    uint32_t root = add_root(heap, (struct root){FROM_NOWHERE, .span_or_fate = PYTHON_CYCLE});
    ARRAY_EACH (id, tally->unreached)
        if (is_unreached(heap, *id) && heap->blocks[*id].state == BLOCK_OBJECT &&
            heap->blocks[*id].pointer_count)
            claim_with_all_below(heap, *id, root);
}

void explain_unreached(struct heap *heap) {
    struct tally tally = {.heap = heap};
    for (uint32_t id = 0; id < heap->block_count; id++)
        if (heap->blocks[id].state != BLOCK_FREE && is_unreached(heap, id))
            *ARRAY_EXTEND(tally.unreached, 1) = id;
    count_pointers(&tally);
    claim_by_count(&tally, PYTHON_IMMORTAL);
    claim_by_count(&tally, PYTHON_TEXT);
    claim_by_count(&tally, PYTHON_DOUBTFUL);
    claim_by_count(&tally, PYTHON_LOST);
    claim_cycles(&tally);
    free(tally.unreached.items);
    free(tally.freed.items);
}
