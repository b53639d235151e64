// A growable array of any type. A zeroed one is empty, and free(array.items) ends it.
#pragma once

#include "dump/base/count_of.h"

#include <stdbool.h>
#include <stddef.h>

#define ARRAY(type)      \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }

// Adds `n` zeroed items and returns the first, or NULL when memory runs out. Items may move.
// NOLINTBEGIN(bugprone-sizeof-expression): the items may be pointers
#define ARRAY_EXTEND(array, n)                                                                  \
    ((__typeof__((array).items))array_extend(&(array).items, &(array).count, &(array).capacity, \
                                             sizeof *(array).items, (n)))

// Makes room for `n` items in all, if it can. A large array that grows by steps leaves copies
// behind.
#define ARRAY_RESERVE(array, n) \
    array_reserve(&(array).items, &(array).capacity, sizeof *(array).items, (n))
// NOLINTEND(bugprone-sizeof-expression)

// Declares `item` as a pointer to each item in turn.
// NOLINTBEGIN(bugprone-macro-parentheses): `item` is a declarator
#define ARRAY_EACH(item, array) \
    for (__auto_type item = (array).items; item && item < (array).items + (array).count; item++)
// NOLINTEND(bugprone-macro-parentheses)

void *array_extend(void *items_address, size_t *count, size_t *capacity, size_t item_size,
                   size_t n);
bool array_reserve(void *items_address, size_t *capacity, size_t item_size, size_t n);
