// The memory of a process: this one, another one, or one that left a core dump.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct memory_source {
    // Copies all of the bytes at an address, or fails. The address may be any value at all.
    bool (*read)(void *context, uint64_t address, void *buffer, size_t size);
    void *context;
};

static inline bool memory_read(const struct memory_source *source, uint64_t address, void *buffer,
                               size_t size) {
    return source->read(source->context, address, buffer, size);
}

// Returns 0 for a word that cannot be read, which ends any walk along pointers.
static inline uint64_t memory_word(const struct memory_source *source, uint64_t address) {
    uint64_t word;
    return memory_read(source, address, &word, sizeof word) ? word : 0;
}
