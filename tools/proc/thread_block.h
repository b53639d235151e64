// glibc's `struct pthread`. It is private, but from the thread's id on it starts alike on x86-64
// and aarch64, from glibc 2.34 to 2.43, and two words there tell it from other memory.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// In bytes from the id.
enum {
    THREAD_BLOCK_MARK_AT = 24,      // robust_head.futex_offset, the same in every thread
    THREAD_BLOCK_STATE_AT = 56,     // cancelhandling
    THREAD_BLOCK_KEYS_AT = 64,      // specific_1stblock
    THREAD_BLOCK_POINTER_AT = 576,  // specific[0], which points to that
    THREAD_BLOCK_KNOWN_BYTES = 584, // all that is_thread_block reads
};
#define THREAD_BLOCK_MARK ((uint64_t)-32)
#define THREAD_BLOCK_RELEASED (1u << 5) // TERMINATED_BITMASK, in the state

// `words` is a copy of the memory from `id_address` on.
static inline bool is_thread_block(const uint64_t *words, uint64_t id_address) {
    return words[THREAD_BLOCK_MARK_AT / 8] == THREAD_BLOCK_MARK &&
           words[THREAD_BLOCK_POINTER_AT / 8] == id_address + THREAD_BLOCK_KEYS_AT;
}
