// How much room jemalloc gives a request, for code that may be outside the process.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// What differs between builds and settings of jemalloc.
struct size_classes {
    uint64_t page_bytes; // jemalloc's, which may be larger than the kernel's
    // A large object has this much beyond its class, so that its start can be shifted in the cache.
    uint64_t spare_bytes;
    bool rounds_large_to_pages; // from 5.3.1 on, large sizes have no classes of their own
};

// The classes are 8, multiples of 16 up to 128, and then four to each doubling. `size` is at most
// 2^62.
static inline uint64_t regular_size_class(uint64_t size) {
    uint64_t step = size <= 8     ? 8
                    : size <= 128 ? 16
                                  : UINT64_C(1) << (61 - __builtin_clzll(size - 1));
    return size ? (size + step - 1) / step * step : step;
}

// A large object has pages of its own. A small one shares a slab.
static inline bool is_large_size(const struct size_classes *classes, uint64_t size) {
    return regular_size_class(size) >= 4 * classes->page_bytes;
}

static inline uint64_t size_class(const struct size_classes *classes, uint64_t size) {
    if (classes->rounds_large_to_pages && is_large_size(classes, size))
        return (size + classes->page_bytes - 1) / classes->page_bytes * classes->page_bytes;
    return regular_size_class(size);
}

static inline uint64_t spare_bytes(const struct size_classes *classes, uint64_t size) {
    return is_large_size(classes, size) ? classes->spare_bytes : 0;
}
