// What the files of this folder share: the blocks of the heap, their types, and the tree of who
// holds whom.
#pragma once

#include "cpython/heap/memory.h"
#include "cpython/layout.h"
#include "cpython/objects.h"

#define NO_NODE UINT32_MAX

enum { WORD = sizeof(uint64_t) };

// The built-in types whose objects need more than a look at each of their words. A subclass has
// the kind of its base.
enum type_kind {
    KIND_OTHER,
    KIND_PLAIN, // bytes and numbers, whose contents are no pointers
    KIND_STR,
    KIND_LIST, // the containers are from here to the deque
    KIND_TUPLE,
    KIND_DICT,
    KIND_SET,
    KIND_DEQUE,
    KIND_WEAK_REFERENCE,
    KIND_CODE,
    KIND_FRAME,
    KIND_GENERATOR,
    // These matter only to the naming of holders.
    KIND_MODULE,
    KIND_TYPE,
    KIND_FUNCTION,
    KIND_CELL,
    KIND_LRU_CACHE,
    KIND_THREAD_LOCAL,
};

struct type {
    uint64_t address, flags;
    uint32_t basic_bytes, item_bytes;
    uint32_t built_in_bytes; // the basic size of the base that gives it its kind
    uint32_t prefix_bytes;   // from the start of the block to the object
    int64_t dict_offset, weak_list_offset;
    enum type_kind kind;
    bool is_subclass; // of that base
    uint32_t name;    // in the heap's texts, without its module
};

enum block_state {
    BLOCK_FREE,
    BLOCK_RAW,    // no object: C code's, or a buffer whose owner has not been met
    BLOCK_BUFFER, // its owner says which of its words count
    BLOCK_SPARE,  // an object whose reference count is 0
    BLOCK_OBJECT,
    BLOCK_LEAF, // an object that points to nothing
};

// There are tens of millions of these.
struct block {
    uint32_t parent; // a block, or from `block_count` on a root; NO_NODE until it is reached
    uint32_t type;   // an index of the heap's types
    union {
        uint32_t weight;        // of all that hangs from it, once the search is over
        uint32_t pointer_count; // until then: how many unreached blocks point to it
    };
    uint8_t state, depth;
    bool is_waiting : 1, is_stray : 1; // it is in one of the search's lists
    bool has_doubtful_pointer : 1, has_inner_pointer : 1, is_kept_by_text : 1, is_foreign : 1;
};

// A longer path is cut: what lies deeper hangs from the last block on it.
enum { MOST_DEPTH = 64 };

enum { WEIGHT_UNIT_BYTES = 16 };

struct run {
    uint64_t start, block_bytes;
    uint32_t first_id, count;
};

enum root_kind {
    FROM_MODULES,
    FROM_FRAME,        // `address` is that of a running frame
    FROM_THREAD_STATE, // a thread's own dict and context variables
    FROM_WORD,         // `address` is in `span`
    FROM_NOWHERE,      // `fate` says what became of it
};

struct root {
    enum root_kind kind;
    uint32_t span_or_fate;
    uint64_t address;
};

struct heap {
    const struct python_process *process;
    const struct object_layout *objects;
    struct python_layout layout;
    struct cached_memory memory;
    struct string_table *texts;
    // Damaged objects can claim one long buffer over and over, so the work is bounded.
    int64_t words_left;

    ARRAY(struct type) types;
    struct hash_index type_index;
    struct known_type {
        uint64_t address;
        uint32_t number; // NO_NODE if it is no type
    } * known_types;

    ARRAY(struct run) runs; // by address, the pools too
    struct known_page {
        uint64_t page;
        uint32_t run; // NO_NODE if it is in none
    } * known_pages;
    uint32_t last_run; // that an id was found in
    uint64_t lowest, highest;
    struct block *blocks;
    uint32_t block_count;
    uint64_t pooled_count, total_bytes;
    ARRAY(uint64_t) modules;

    ARRAY(struct root) roots;
    uint32_t *order; // the blocks that have been reached, each after its parent
    uint32_t reached_count;
};

// Returns `count`, or 0 if it is more than any object can have or the work has run out.
static inline uint64_t spend(struct heap *heap, uint64_t count) {
    if (count > heap->total_bytes / WORD || heap->words_left < 0)
        return 0;
    heap->words_left -= (int64_t)count;
    return count;
}

static inline uint64_t word_of(struct heap *heap, uint64_t base, uint64_t offset) {
    return word_at(&heap->memory, base + offset);
}

static inline bool is_object(const struct block *block) {
    return block->state >= BLOCK_OBJECT;
}

static inline const struct type *type_of(const struct heap *heap, uint32_t id) {
    return &heap->types.items[heap->blocks[id].type];
}
