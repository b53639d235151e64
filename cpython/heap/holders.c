#include "cpython/heap/holders.h"

#include "cpython/heap/names.h"
#include "cpython/heap/search.h"
#include "cpython/heap/types.h"
#include "cpython/heap/unreached.h"

#include <stdlib.h>
#include <sys/param.h>

// The search reads by levels, each in order of address, so a small cache does. A larger one makes
// the picture of a running process sharper, since less of it is read twice.
#define LEAST_CACHE_BYTES (4 * MIB)
#define MOST_CACHE_BYTES (256 * MIB)

// A sound heap is gone through less than ten times, even where all of it is lost.
enum { USUAL_READINGS = 8, MOST_READINGS = 32 };

static bool find_layout(struct heap *heap) {
    if (!(heap->objects = object_layout_of(&heap->process->interpreter)))
        return false;
    if (python_layout_from_table(heap->objects->minor_version, &heap->layout))
        return true;
    uint64_t runtime[PYTHON_RUNTIME_WORDS];
    for (size_t i = 0; i < PYTHON_RUNTIME_WORDS; i++)
        runtime[i] = word_of(heap, heap->process->interpreter.runtime, i * WORD);
    return python_layout_from_runtime(runtime, &heap->layout) &&
           heap->layout.minor_version == heap->objects->minor_version;
}

// A block has its record and its place in the order, and at worst waits in one list besides.
static uint64_t bytes_for_blocks(const struct heap *heap) {
    return (uint64_t)heap->block_count * (sizeof(struct block) + sizeof(uint32_t) + WORD) +
           heap->runs.capacity * sizeof(struct run) + KNOWN_PAGES * sizeof(struct known_page);
}

static enum python_status search(struct heap *heap, uint64_t *needed_bytes) {
    const struct python_process *process = heap->process;
    uint64_t cache_bytes =
        MAX(LEAST_CACHE_BYTES, MIN(process->allowed_bytes / 4, MOST_CACHE_BYTES));
    memory_start(&heap->memory, process, cache_bytes);
    if (!find_layout(heap))
        return PYTHON_UNKNOWN_LAYOUT;
    if (!blocks_list(heap))
        return PYTHON_DAMAGED;
    if ((*needed_bytes = cache_bytes + bytes_for_blocks(heap)) > process->allowed_bytes)
        return PYTHON_TOO_LARGE;
    heap->words_left =
        (int64_t)(MIN(heap->total_bytes, INT64_MAX / MOST_READINGS) / WORD * MOST_READINGS);
    heap->memory.reads_until_growth = heap->total_bytes / PYTHON_PIECE_BYTES * USUAL_READINGS;
    heap->memory.grown_bytes = MAX(
        cache_bytes, MIN(process->allowed_bytes - bytes_for_blocks(heap), 8 * heap->total_bytes));
    types_start(heap);
    blocks_classify(heap);
    if (!search_heap(heap))
        return PYTHON_NO_MODULES;
    explain_unreached(heap);
    weigh_blocks(heap);
    return heap->words_left < 0 ? PYTHON_DAMAGED : PYTHON_SEARCHED;
}

static void heap_end(struct heap *heap) {
    memory_end(&heap->memory);
    free(heap->types.items);
    free(heap->type_index.slots);
    free(heap->known_types);
    free(heap->runs.items);
    free(heap->known_pages);
    free(heap->blocks);
    free(heap->modules.items);
    free(heap->roots.items);
    free(heap->order);
}

struct python_search python_find_holders(const struct python_process *process,
                                         const uint64_t *addresses, size_t count,
                                         struct python_finding *findings,
                                         struct string_table *texts) {
    struct heap heap = {.process = process, .texts = texts};
    struct python_search result = {0};
    result.status = search(&heap, &result.needed_bytes);
    result.pooled_count = heap.pooled_count;
    struct holder_namer namer = {.heap = &heap};
    for (size_t i = 0; result.status == PYTHON_SEARCHED && i < count; i++) {
        enum { MOST_WORDS_FOR_A_NAME = 1 << 22 };
        heap.words_left = MOST_WORDS_FOR_A_NAME;
        uint32_t id = spot_at(&heap, addresses[i]).id;
        findings[i] = id == NO_NODE ? (struct python_finding){.fate = PYTHON_UNCLEAR}
                                    : describe_block(&namer, id);
    }
    holder_namer_end(&namer);
    heap_end(&heap);
    return result;
}
