// Lists the blocks of Python's pools beside malloc's, numbers them in order of address, and finds
// out which are objects.
#pragma once

#include "cpython/heap/heap.h"

// Fills the heap's runs. False if there are too many blocks to number.
bool blocks_list(struct heap *heap);
// Fills the heap's blocks and modules.
void blocks_classify(struct heap *heap);

enum { KNOWN_PAGES = 1 << 18, PAGE_BYTES = 4096 };

uint32_t search_runs(const struct heap *heap, uint64_t page);

// The run that has a part of the address's page, or NULL.
static inline const struct run *run_at(struct heap *heap, uint64_t address) {
    if (address < heap->lowest || address >= heap->highest)
        return NULL;
    uint64_t page = address / PAGE_BYTES;
    struct known_page *known = &heap->known_pages[page % KNOWN_PAGES];
    if (known->page != page + 1)
        *known = (struct known_page){page + 1, search_runs(heap, page)};
    return known->run == NO_NODE ? NULL : &heap->runs.items[known->run];
}

struct spot {
    uint32_t id; // NO_NODE unless the address is in a block that is in use
    uint64_t offset;
};

static inline struct spot spot_at(struct heap *heap, uint64_t address) {
    const struct run *run = run_at(heap, address);
    uint64_t slot = run ? (address - run->start) / run->block_bytes : 0;
    if (!run || slot >= run->count || heap->blocks[run->first_id + slot].state == BLOCK_FREE)
        return (struct spot){.id = NO_NODE};
    return (struct spot){run->first_id + (uint32_t)slot, (address - run->start) % run->block_bytes};
}

// The block of the object that starts exactly at an address, or NO_NODE.
static inline uint32_t object_at(struct heap *heap, uint64_t address) {
    struct spot spot = spot_at(heap, address);
    return spot.id != NO_NODE && is_object(&heap->blocks[spot.id]) &&
                   spot.offset == type_of(heap, spot.id)->prefix_bytes
               ? spot.id
               : NO_NODE;
}

struct extent {
    uint64_t start, limit;
};

struct extent extent_of(struct heap *heap, uint32_t id);

static inline uint64_t object_of(struct heap *heap, uint32_t id) {
    return extent_of(heap, id).start + type_of(heap, id)->prefix_bytes;
}
