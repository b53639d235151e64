#include "cpython/heap/memory.h"

#include <stdlib.h>

void memory_start(struct cached_memory *memory, const struct python_process *process,
                  uint64_t most_bytes) {
    size_t pair_count = 1;
    while (4 * pair_count * PYTHON_PIECE_BYTES <= most_bytes)
        pair_count *= 2;
    *memory = (struct cached_memory){process, .pair_mask = pair_count - 1};
    memory->places = calloc(2 * pair_count, sizeof *memory->places);
    memory->room = malloc(2 * pair_count * PYTHON_PIECE_BYTES);
}

void memory_end(struct cached_memory *memory) {
    free(memory->places);
    free(memory->room);
}

const uint64_t *memory_fetch(struct cached_memory *memory, struct cached_piece *pair,
                             uint64_t number) {
    if (memory->reads_until_growth && --memory->reads_until_growth == 0) {
        memory_end(memory);
        memory_start(memory, memory->process, memory->grown_bytes);
        pair = pair_for(memory, number);
    }
    uint64_t *words = pair[1].words;
    if (!words)
        words = memory->room + memory->used_count++ * (PYTHON_PIECE_BYTES / sizeof *words);
    memory->process->read_piece(memory->process->context, number * PYTHON_PIECE_BYTES, words);
    pair[1] = pair[0];
    pair[0] = (struct cached_piece){number + 1, words};
    return words;
}
