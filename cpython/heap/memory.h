// The process's memory, through a cache of bounded size. What cannot be read is zeros.
#pragma once

#include "cpython/heap/holders.h"

struct cached_memory {
    const struct python_process *process;
    // A piece has a pair of places, the one last read first.
    struct cached_piece {
        uint64_t number_plus_one;
        uint64_t *words;
    } * places;
    uint64_t pair_mask;
    uint64_t *room; // for the pieces, of which `used_count` have a place
    size_t used_count;
    // A long linked list leads all over the heap. After so many more reads, the cache takes all the
    // memory that it may. 0 stands for never.
    uint64_t reads_until_growth, grown_bytes;
};

void memory_start(struct cached_memory *memory, const struct python_process *process,
                  uint64_t most_bytes);
void memory_end(struct cached_memory *memory);

const uint64_t *memory_fetch(struct cached_memory *memory, struct cached_piece *pair,
                             uint64_t number);

// Neighbours get different pairs, and two long runs do not keep meeting.
static inline struct cached_piece *pair_for(const struct cached_memory *memory, uint64_t number) {
    return &memory->places[2 * ((number + (number >> 12) * 1021) & memory->pair_mask)];
}

// The result lasts until the next read.
static inline const uint64_t *piece_at(struct cached_memory *memory, uint64_t address) {
    uint64_t number = address / PYTHON_PIECE_BYTES;
    struct cached_piece *pair = pair_for(memory, number);
    if (pair[0].number_plus_one == number + 1)
        return pair[0].words;
    return pair[1].number_plus_one == number + 1 ? pair[1].words
                                                 : memory_fetch(memory, pair, number);
}

// The aligned word that the address falls in.
static inline uint64_t word_at(struct cached_memory *memory, uint64_t address) {
    return piece_at(memory, address)[address % PYTHON_PIECE_BYTES / sizeof(uint64_t)];
}

// Both supported processors are little-endian.
static inline uint8_t byte_at(struct cached_memory *memory, uint64_t address) {
    return (uint8_t)(word_at(memory, address) >> address % 8 * 8);
}

static inline int32_t int_at(struct cached_memory *memory, uint64_t address) {
    return (int32_t)(word_at(memory, address) >> address % 8 * 8);
}
