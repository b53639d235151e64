#include "cpython/heap/search.h"

#include "cpython/heap/roots.h"
#include "cpython/heap/types.h"

#include <stdlib.h>

// A parent that a block will get, unless a better one is found first.
struct pending_claim {
    uint32_t id, parent;
};

typedef ARRAY(struct pending_claim) doubt_list;

struct search {
    struct heap *heap;
    uint32_t parent;   // of what is being visited
    size_t hit_count;  // how many of its words have led to a block
    doubt_list doubts; // these are claimed when all that is sure has been
    doubt_list strays; // and these after them: in an object's spare slots, or in a buffer of data
    doubt_list inner;  // pointers into objects, which come after C's variables too
};

uint32_t add_root(struct heap *heap, struct root root) {
    *ARRAY_EXTEND(heap->roots, 1) = root;
    return heap->block_count + (uint32_t)heap->roots.count - 1;
}

static void claim(struct heap *heap, uint32_t id, uint32_t parent) {
    if (id == NO_NODE || heap->blocks[id].parent != NO_NODE)
        return;
    const struct block *above = parent < heap->block_count ? &heap->blocks[parent] : NULL;
    bool is_too_deep = above && above->depth == MOST_DEPTH;
    heap->blocks[id].parent = is_too_deep ? above->parent : parent;
    heap->blocks[id].depth = above ? above->depth + !is_too_deep : 1;
    heap->order[heap->reached_count++] = id;
}

uint32_t block_kept_by(struct heap *heap, const struct reference *reference) {
    struct spot spot = spot_at(heap, reference->target);
    if (spot.id == NO_NODE)
        return NO_NODE;
    struct block *block = &heap->blocks[spot.id];
    uint64_t prefix = block->state >= BLOCK_SPARE ? type_of(heap, spot.id)->prefix_bytes : 0;
    if (reference->kind == REFERENCE_BUFFER) {
        // What a buffer does not fill may still look like the object that was there before it.
        if (block->parent == NO_NODE)
            block->state = BLOCK_BUFFER;
        return spot.id;
    }
    if (is_object(block))
        return spot.offset == prefix ? spot.id : NO_NODE;
    if (reference->kind != REFERENCE_FIELD || (block->state == BLOCK_SPARE && spot.offset))
        return NO_NODE;
    if (block->state == BLOCK_SPARE)
        block->state = BLOCK_RAW;
    return spot.id;
}

// C code keeps some strings by their text alone, as numpy does its docstrings, and an event loop
// keeps a timer by a struct inside it. `search` is NULL for a word that is in no block.
static void note_pointer_inside(struct heap *heap, uint64_t address, struct search *search) {
    struct spot spot = spot_at(heap, address);
    if (spot.id == NO_NODE || !is_object(&heap->blocks[spot.id]))
        return;
    struct block *block = &heap->blocks[spot.id];
    const struct type *type = type_of(heap, spot.id);
    if (block->parent != NO_NODE || spot.offset <= type->prefix_bytes)
        return;
    block->has_doubtful_pointer = true;
    block->is_kept_by_text |= type->kind == KIND_STR && spot.offset == heap->layout.ascii_text;
    if (search && type->kind == KIND_OTHER && type->flags & TYPE_IS_IMMUTABLE &&
        !block->has_inner_pointer) {
        block->has_inner_pointer = true;
        *ARRAY_EXTEND(search->inner, 1) = (struct pending_claim){spot.id, search->parent};
    }
}

// Whether the word in hand is in an object, whose layout says that it may be left over.
static bool is_an_objects(const struct search *search) {
    const struct heap *heap = search->heap;
    return search->parent < heap->block_count && is_object(&heap->blocks[search->parent]);
}

static void add_stray(struct search *search, struct pending_claim pending) {
    struct block *block = &search->heap->blocks[pending.id];
    if (!block->is_stray)
        *ARRAY_EXTEND(search->strays, 1) = pending;
    block->is_stray = true;
}

static void follow(void *context, const struct reference *reference) {
    struct search *search = context;
    struct heap *heap = search->heap;
    uint32_t id = block_kept_by(heap, reference);
    if (id == NO_NODE && reference->kind == REFERENCE_FIELD)
        note_pointer_inside(heap, reference->target, search);
    search->hit_count += id != NO_NODE;
    if (id == NO_NODE || heap->blocks[id].parent != NO_NODE)
        return;
    if (!reference->is_doubtful &&
        (is_object(&heap->blocks[id]) || reference->kind == REFERENCE_BUFFER)) {
        claim(heap, id, search->parent);
    } else if (reference->is_doubtful && is_an_objects(search)) {
        add_stray(search, (struct pending_claim){id, search->parent});
    } else if (!heap->blocks[id].is_waiting) {
        heap->blocks[id].is_waiting = true;
        *ARRAY_EXTEND(search->doubts, 1) = (struct pending_claim){id, search->parent};
    }
}

// A buffer of numbers or text has stale pointers in what its owner has not filled.
static bool is_mostly_data(struct search *search, uint32_t id) {
    enum { LARGEST_STRUCT_WORDS = 32, WORDS_PER_POINTER = 2 };
    struct extent extent = extent_of(search->heap, id);
    uint64_t words = (extent.limit - extent.start) / WORD;
    return words > LARGEST_STRUCT_WORDS && words > search->hit_count * WORDS_PER_POINTER;
}

static void visit(struct search *search, uint32_t id) {
    struct block *blocks = search->heap->blocks;
    size_t first = search->doubts.count;
    search->parent = id;
    search->hit_count = 0;
    each_reference(search->heap, id, &(struct visitor){follow, search});
    if (blocks[id].state != BLOCK_RAW || !is_mostly_data(search, id))
        return;
    for (size_t i = first; i < search->doubts.count; i++) {
        add_stray(search, search->doubts.items[i]);
        blocks[search->doubts.items[i].id].is_waiting = false;
    }
    search->doubts.count = first;
}

// A large level is visited in order of address, so that each piece of memory is read once for it.
// This sorts with a bit for each block.
static void sort_level(struct heap *heap, uint32_t first, uint32_t end) {
    size_t word_count = heap->block_count / 64 + 1;
    if (end - first < word_count / 16 + 1024)
        return;
    uint64_t *bits = calloc(word_count, sizeof *bits);
    for (uint32_t at = first; at < end; at++)
        bits[heap->order[at] / 64] |= UINT64_C(1) << heap->order[at] % 64;
    for (size_t word = 0; word < word_count; word++)
        for (; bits[word]; bits[word] &= bits[word] - 1)
            heap->order[first++] = (uint32_t)(word * 64) + (uint32_t)__builtin_ctzll(bits[word]);
    free(bits);
}

// Visits a stretch of the order, and then all that this claims, level by level.
static void explore(struct search *search, uint32_t first, uint32_t end) {
    struct heap *heap = search->heap;
    while (first < end) {
        uint32_t next = heap->reached_count;
        for (uint32_t at = first; at < end; at++)
            visit(search, heap->order[at]);
        first = next;
        end = heap->reached_count;
        sort_level(heap, first, end);
    }
}

static void claim_all(struct heap *heap, doubt_list *doubts) {
    ARRAY_EACH (doubt, *doubts)
        claim(heap, doubt->id, doubt->parent);
    doubts->count = 0;
}

// `first` is where the blocks start that have not been visited.
static void explore_with_doubts(struct search *search, uint32_t first) {
    struct heap *heap = search->heap;
    do {
        explore(search, first, heap->reached_count);
        first = heap->reached_count;
        claim_all(heap, &search->doubts);
        if (first == heap->reached_count)
            claim_all(heap, &search->strays);
        sort_level(heap, first, heap->reached_count);
    } while (first < heap->reached_count);
}

void claim_with_all_below(struct heap *heap, uint32_t id, uint32_t parent) {
    struct search search = {.heap = heap};
    uint32_t first = heap->reached_count;
    claim(heap, id, parent);
    explore_with_doubts(&search, first);
    free(search.doubts.items);
    free(search.strays.items);
    free(search.inner.items);
}

static bool is_module(enum rank rank) {
    return rank <= RANK_LIBRARY_MODULE || rank == RANK_THREADING;
}

static uint32_t globals_of(struct heap *heap, const struct start *module) {
    return object_at(heap, word_of(heap, module->address, MODULE_DICT));
}

// Claims what a start points to, without looking at that.
static void claim_start(struct search *search, const struct start *start) {
    struct heap *heap = search->heap;
    if (is_module(start->rank)) {
        uint32_t module = object_at(heap, start->address), globals = globals_of(heap, start);
        if (module != NO_NODE && globals != NO_NODE) {
            visit(search, globals);
            visit(search, module);
        }
    } else if (start->rank == RANK_THREAD_STATE) {
        claim(heap, object_at(heap, start->address),
              add_root(heap, (struct root){.kind = FROM_THREAD_STATE}));
    } else {
        search->parent = add_root(heap, (struct root){FROM_FRAME, .address = start->address});
        each_reference_of_frame(heap, start->address, &(struct visitor){follow, search});
    }
}

static void take_namespace(void *context, const struct reference *reference) {
    if (reference->kind == REFERENCE_NAMESPACE)
        *(uint64_t *)context = reference->target;
}

// Of the classes among the blocks from `first` on in the order.
static void claim_class_attributes(struct search *search, uint32_t first) {
    struct heap *heap = search->heap;
    for (uint32_t at = first; at < heap->reached_count; at++) {
        uint32_t id = heap->order[at];
        uint64_t address = 0;
        if (is_object(&heap->blocks[id]) && type_of(heap, id)->kind == KIND_TYPE)
            each_reference(heap, id, &(struct visitor){take_namespace, &address});
        uint32_t attributes = object_at(heap, address);
        if (attributes != NO_NODE) {
            claim(heap, attributes, id);
            visit(search, attributes);
        }
    }
}

// Every global and class attribute is claimed before any is explored, so that no path goes through
// one. A logger is then never named by way of another module's logger. The same goes for 3.10's
// running frames.
static void search_from(struct search *search, const start_list *starts) {
    struct heap *heap = search->heap;
    uint32_t modules = add_root(heap, (struct root){.kind = FROM_MODULES});
    ARRAY_EACH (start, *starts) {
        uint32_t id = start->rank == RANK_THREAD_STATE ? NO_NODE : object_at(heap, start->address);
        claim(heap, id, modules);
        if (id != NO_NODE && is_module(start->rank))
            claim(heap, globals_of(heap, start), id);
    }
    struct {
        uint32_t first, end;
    } claimed[RANK_COUNT];
    for (int exploring = 0; exploring < 2; exploring++) {
        for (enum rank rank = 0; rank < RANK_COUNT; rank++) {
            if (is_module(rank) != exploring) {
                claimed[rank].first = heap->reached_count;
                ARRAY_EACH (start, *starts)
                    if (start->rank == rank)
                        claim_start(search, start);
                claim_class_attributes(search, claimed[rank].first);
                claimed[rank].end = heap->reached_count;
            }
            if (exploring)
                explore(search, claimed[rank].first, claimed[rank].end);
        }
    }
    ARRAY_EACH (start, *starts) {
        uint32_t id = object_at(heap, start->address);
        if (id != NO_NODE && type_of(heap, id)->kind == KIND_FRAME) {
            uint32_t first = heap->reached_count;
            visit(search, id);
            explore(search, first, heap->reached_count);
        }
    }
}

// Calls `take` with each word of a span that is outside the pools.
static void each_word(struct heap *heap, size_t span_index, void *context,
                      void (*take)(void *context, struct root root, uint64_t word)) {
    const struct outer_span *span = &heap->process->spans[span_index];
    for (uint64_t at = span->start; at < span->limit && at >= span->start;) {
        uint64_t piece = at / PYTHON_PIECE_BYTES * PYTHON_PIECE_BYTES,
                 end = piece + PYTHON_PIECE_BYTES;
        bool is_pool = span->is_anonymous && run_at(heap, piece) && run_at(heap, at);
        for (; !is_pool && at < end && at < span->limit; at += WORD) {
            uint64_t word = span->words ? span->words[at / WORD] : word_of(heap, at, 0);
            if (word >= heap->lowest && word < heap->highest)
                take(context, (struct root){FROM_WORD, (uint32_t)span_index, at}, word);
        }
        at = end;
    }
}

static void claim_from_word(void *context, struct root root, uint64_t word) {
    struct heap *heap = context;
    uint32_t id = block_kept_by(heap, &(struct reference){REFERENCE_FIELD, .target = word});
    if (id == NO_NODE)
        note_pointer_inside(heap, word, NULL);
    else if (heap->process->spans[root.span_or_fate].is_stale)
        heap->blocks[id].has_doubtful_pointer = true;
    else if (heap->blocks[id].parent == NO_NODE)
        claim(heap, id, add_root(heap, root));
}

struct foreign_search {
    struct heap *heap;
    ARRAY(uint32_t) pending;
};

static void mark_foreign(void *context, const struct reference *reference) {
    struct foreign_search *search = context;
    uint32_t id = spot_at(search->heap, reference->target).id;
    struct block *block = id == NO_NODE ? NULL : &search->heap->blocks[id];
    if (block && block->state == BLOCK_RAW && !block->is_foreign) {
        block->is_foreign = true;
        *ARRAY_EXTEND(search->pending, 1) = id;
    }
}

static void mark_foreign_word(void *context, struct root root, uint64_t word) {
    (void)root;
    mark_foreign(context, &(struct reference){.target = word});
}

// Marks what C variables lead to without passing through any object. A Python object may point
// into the state of the program that embeds it, and does not hold all of that.
static void find_foreign_blocks(struct heap *heap) {
    struct foreign_search search = {.heap = heap};
    for (size_t span = 0; span < heap->process->span_count; span++)
        if (heap->process->spans[span].is_foreign)
            each_word(heap, span, &search, mark_foreign_word);
    while (search.pending.count)
        each_reference(heap, search.pending.items[--search.pending.count],
                       &(struct visitor){mark_foreign, &search});
    free(search.pending.items);
}

bool search_heap(struct heap *heap) {
    start_list starts = find_starts(heap);
    if (!starts.count)
        return false;
    heap->order = calloc(heap->block_count + 1, sizeof *heap->order);
    struct search search = {.heap = heap};
    search_from(&search, &starts);
    explore_with_doubts(&search, heap->reached_count);
    for (size_t span = 0; span < heap->process->span_count; span++) {
        uint32_t first = heap->reached_count;
        if (heap->process->spans[span].is_anonymous) {
            claim_all(heap, &search.inner);
            explore_with_doubts(&search, first);
            first = heap->reached_count;
        }
        each_word(heap, span, heap, claim_from_word);
        explore_with_doubts(&search, first);
    }
    find_foreign_blocks(heap);
    free(search.doubts.items);
    free(search.strays.items);
    free(search.inner.items);
    free(starts.items);
    return true;
}

void weigh_blocks(struct heap *heap) {
    ARRAY_EACH (run, heap->runs)
        for (uint32_t slot = 0; slot < run->count; slot++)
            heap->blocks[run->first_id + slot].weight =
                (uint32_t)(run->block_bytes / WEIGHT_UNIT_BYTES);
    for (uint32_t at = heap->reached_count; at-- > 0;) {
        const struct block *block = &heap->blocks[heap->order[at]];
        uint32_t *sum =
            block->parent < heap->block_count ? &heap->blocks[block->parent].weight : NULL;
        if (sum && __builtin_add_overflow(*sum, block->weight, sum))
            *sum = UINT32_MAX;
    }
}
