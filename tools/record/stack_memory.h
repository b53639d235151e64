// The memory that a stack walk reads: a copy that perf made, or the process itself.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

enum { STACK_WINDOW_BYTES = 8192 };

struct stack_memory {
    uint64_t start; // the address that `bytes` came from
    const uint8_t *bytes;
    size_t size;
    // If `window` is not NULL, what `bytes` lacks is read into it from this /proc/PID/mem.
    uint8_t *window;
    int process;
    unsigned reads;
    uint64_t missed; // the last address that could not be read
};

static inline bool stack_memory_holds(const struct stack_memory *memory, uint64_t address) {
    return memory->size >= sizeof(uint64_t) &&
           address - memory->start <= memory->size - sizeof(uint64_t);
}

static inline bool stack_memory_word(struct stack_memory *memory, uint64_t address,
                                     uint64_t *word) {
    if (memory->window && !stack_memory_holds(memory, address)) {
        ssize_t size = pread(memory->process, memory->window, STACK_WINDOW_BYTES, (off_t)address);
        memory->reads++;
        memory->start = address;
        memory->bytes = memory->window;
        memory->size = size > 0 ? size : 0;
    }
    if (!memory->bytes || !stack_memory_holds(memory, address)) {
        memory->missed = address;
        return false;
    }
    memcpy(word, memory->bytes + (address - memory->start), sizeof *word);
    return true;
}
