#include "dump/profile/hash_index.h"

#include "dump/base/golden_ratio.h"

#include <stdlib.h>
#include <string.h>

static void place(struct hash_slot *slots, size_t capacity, struct hash_slot slot) {
    size_t at = slot.hash & (capacity - 1);
    while (slots[at].item_plus_one)
        at = (at + 1) & (capacity - 1);
    slots[at] = slot;
}

static bool grow(struct hash_index *index) {
    size_t capacity = index->capacity ? 2 * index->capacity : 64;
    struct hash_slot *slots = calloc(capacity, sizeof *slots);
    if (!slots)
        return false;
    for (size_t i = 0; i < index->capacity; i++)
        if (index->slots[i].item_plus_one)
            place(slots, capacity, index->slots[i]);
    free(index->slots);
    index->slots = slots;
    index->capacity = capacity;
    return true;
}

bool hash_index_add(struct hash_index *index, uint32_t hash, uint32_t item) {
    if (2 * index->count >= index->capacity && !grow(index))
        return false;
    place(index->slots, index->capacity, (struct hash_slot){hash, item + 1});
    index->count++;
    return true;
}

static uint64_t mix(uint64_t state, uint64_t word) {
    __uint128_t product = (__uint128_t)(state ^ word) * GOLDEN_MULTIPLIER;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

uint32_t hash_bytes(const void *bytes, size_t size) {
    // The code's load address serves as the seed: it is random, and costs no system call.
    uint64_t state = mix((uintptr_t)&hash_bytes, size), word = 0;
    const char *next = bytes;
    for (; size >= sizeof word; size -= sizeof word, next += sizeof word) {
        memcpy(&word, next, sizeof word);
        state = mix(state, word);
    }
    for (word = 0; size > 0; size--)
        word = word << 8 | (uint8_t)*next++;
    return (uint32_t)(mix(mix(state, word), 0) >> 16);
}
