// How much room jemalloc gives a request, for code that may be outside the process.
#pragma once

#include <stdint.h>
#include <unistd.h>

// The classes are 8, multiples of 16 up to 128, and then four to each doubling. `size` is at most
// 2^62.
static inline uint64_t size_class(uint64_t size) {
    uint64_t step = size <= 8     ? 8
                    : size <= 128 ? 16
                                  : UINT64_C(1) << (61 - __builtin_clzll(size - 1));
    return size ? (size + step - 1) / step * step : step;
}

// A large object has a page beyond its class, so that its start can be shifted in the cache.
static inline uint64_t spare_bytes(uint64_t size) {
    uint64_t page_bytes = sysconf(_SC_PAGESIZE);
    return size_class(size) >= 4 * page_bytes ? page_bytes : 0;
}
