// What the programs whose heaps are scanned have in common. In them, a comment `answer: X` stands
// above each function whose name starts with `site_`, and tests/support/scans.py reads it. X is
// `lost`, `doubtful`, or the start of a holder's name, with `|` between names that are all right.
#pragma once

#include "tests/hosts/host.h"

#include <stdint.h>
#include <string.h>

__attribute__((always_inline)) static inline void *filled(size_t size) {
    return keep(memset(keep(malloc(size)), 'x', size));
}

// Leaves freed blocks of every small size that are full of pointers to each other, as a service
// that has run for a while does. What gets them next inherits those in all that it does not write.
NAMED __attribute__((unused)) static void dirty_the_heap(size_t count) {
    void ***blocks = (void ***)calloc(count, sizeof *blocks);
    for (size_t i = 0; i < count; i++) {
        size_t words = 2 + i * 7 % 31;
        blocks[i] = (void **)malloc(words * sizeof(void *));
        for (size_t word = 0; word < words; word++)
            blocks[i][word] = (i + word) % 5 || !i ? NULL : blocks[(i * 31 + word * 17) % i];
    }
    keep(blocks);
    for (size_t i = 0; i < count; i++)
        free(blocks[i]);
    explicit_bzero(blocks, count * sizeof *blocks);
    free(blocks);
}

NAMED __attribute__((unused)) static void wipe_dead_stack(void) {
    char below[32768];
    explicit_bzero(below, sizeof below);
}
