// Part of the probe: proves thread_cache.inc against the linked jemalloc.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// The calling thread's state in jemalloc.
struct thread_state {
    char *start;
    size_t size_bytes;
    size_t cache_base; // the offset of its count of allocated bytes
};

bool cache_is_proved(const struct thread_state *state);
