// One pass over a target: lists its objects and roots as they are now, and reads their words.
#pragma once

#include "dump/base/check_notes.h"
#include "tools/scan/root_spans.h"

// What stays the same from pass to pass.
struct scanned_heap {
    struct target *target;
    struct jemalloc_heap heap;
    struct modules modules;
    uint64_t allowed_bytes;
    struct check_notes *notes; // NULL unless the process has libheaptally-check.so and is ending
    uint64_t notes_address;
};

// Whether the end of a full vector can be the start of its neighbour.
static inline bool has_vector_brims(const struct scanned_heap *scanned) {
    return scanned->modules.has_cxx && !scanned->notes;
}

struct sweep {
    struct scanned_heap *scanned;
    unsigned number; // from 1
    struct address_space space;
    struct heap_map map;
    root_spans roots;
    ARRAY(struct span) dead_in_heap; // of stacks there, below a thread's stack pointer
    uint64_t *buffer;
    struct span buffered;
    uint64_t empty_from; // nothing is stored from here up to `buffered`
    uint64_t swept_bytes;
};

// Fills `sweep`, which needs sweep_end whatever the result.
bool sweep_start(struct sweep *sweep, struct scanned_heap *scanned, unsigned number,
                 struct failure *failure);
void sweep_end(struct sweep *sweep);

// Some of the words of one object or root span. Pages that are not stored are left out.
struct words {
    const uint64_t *items;
    size_t count;
    uint64_t address;
};

struct swept_object {
    uint32_t id;
    uint64_t address, size_bytes;
};

struct sweep_visitor {
    // Each returns false to end the sweep, which then returns false too.
    bool (*root)(void *context, const struct root_span *span, struct words words);
    bool (*start_object)(void *context, const struct swept_object *object);
    bool (*object)(void *context, const struct swept_object *object, struct words words);
    void *context;
};

// Visits the roots, and then the objects that are in use, in order of address.
bool sweep_run(struct sweep *sweep, const struct sweep_visitor *visitor);

// A full std::vector's end is the address of its neighbour in the slab, which it does not hold.
// Given that words.items[at] points to `begin`, says whether the next two words look like the end
// and the capacity of a vector whose buffer that is, with the capacity just past the object.
static inline bool is_vector_to_the_brim(struct words words, size_t at, struct heap_place begin) {
    if (begin.offset || at + 2 >= words.count)
        return false;
    uint64_t start = words.items[at], end = words.items[at + 1], brim = words.items[at + 2];
    return brim == start + begin.object_bytes && end > start && end <= brim;
}

// Objects up to this size are taken for structures, whose words have meanings of their own, and
// larger ones for arrays.
enum { MOST_FIELDS = 128, FIELD_ANY = MOST_FIELDS };

static inline uint8_t field_at(const struct swept_object *object, uint64_t address) {
    return object->size_bytes <= MOST_FIELDS * sizeof(uint64_t)
               ? (uint8_t)((address - object->address) / sizeof(uint64_t))
               : FIELD_ANY;
}
