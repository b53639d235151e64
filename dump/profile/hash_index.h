// Finds items by hash. The items stay in the caller's array; this holds only their numbers.
// A zeroed index is empty, and free(index.slots) ends it. Only hash_index_add allocates.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct hash_slot {
    uint32_t hash;
    uint32_t item_plus_one; // 0 in an empty slot
};

struct hash_index {
    struct hash_slot *slots;
    size_t capacity, count;
};

// Start one as {.hash = hash}, and call hash_index_next until `item` is the one that you want.
struct hash_search {
    uint32_t hash;
    uint32_t step;
    uint32_t item;
};

// Moves on to the next item with the search's hash. False when there is none.
static inline bool hash_index_next(const struct hash_index *index, struct hash_search *search) {
    while (index->capacity) {
        struct hash_slot slot =
            index->slots[(search->hash + search->step++) & (index->capacity - 1)];
        if (!slot.item_plus_one)
            break;
        search->item = slot.item_plus_one - 1;
        if (slot.hash == search->hash)
            return true;
    }
    return false;
}

// False when memory runs out.
bool hash_index_add(struct hash_index *index, uint32_t hash, uint32_t item);

// Differs from run to run, so that no file can be made to collide. Never store or sort by it.
uint32_t hash_bytes(const void *bytes, size_t size);
