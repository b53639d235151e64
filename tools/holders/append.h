// A scan checks what it will need before it starts, so running out of memory later is fatal.
#pragma once

#include "dump/profile/array.h"
#include "tools/output/message.h"

#include <stdlib.h>

// Adds a zeroed item to an ARRAY, and returns its address.
#define APPEND(array) ((__typeof__((array).items))or_die(ARRAY_EXTEND(array, 1)))

// Sorts an ARRAY, which may be empty.
#define SORT(array, compare) \
    ((array).count ? qsort((array).items, (array).count, sizeof *(array).items, compare) : (void)0)

// Zeroed room for `count` items, which may be 0.
static inline void *zeroed_or_die(size_t count, size_t item_bytes) {
    return or_die(calloc(count + 1, item_bytes));
}
