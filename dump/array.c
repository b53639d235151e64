#include "dump/array.h"

#include <stdlib.h>
#include <string.h>

void *array_extend(void *items_address, size_t *count, size_t *capacity, size_t item_size,
                   size_t n) {
    char *items;
    memcpy(&items, items_address, sizeof items);
    size_t needed;
    if (__builtin_add_overflow(*count, n, &needed))
        return NULL;
    if (needed > *capacity || !items) {
        size_t grown = *capacity + *capacity / 2 + 8;
        if (grown < needed)
            grown = needed;
        items = reallocarray(items, grown, item_size);
        if (!items)
            return NULL;
        memcpy(items_address, &items, sizeof items);
        *capacity = grown;
    }
    char *added = memset(items + *count * item_size, 0, n * item_size);
    *count = needed;
    return added;
}
