#include "dump/profile/array.h"

#include <stdlib.h>
#include <string.h>

bool array_reserve(void *items_address, size_t *capacity, size_t item_size, size_t n) {
    if (n <= *capacity)
        return true;
    void *items;
    memcpy(&items, items_address, sizeof items);
    if (!(items = reallocarray(items, n, item_size)))
        return false;
    memcpy(items_address, &items, sizeof items);
    *capacity = n;
    return true;
}

void *array_extend(void *items_address, size_t *count, size_t *capacity, size_t item_size,
                   size_t n) {
    char *items;
    memcpy(&items, items_address, sizeof items);
    size_t needed;
    if (__builtin_add_overflow(*count, n, &needed))
        return NULL;
    if (needed > *capacity || !items) {
        size_t grown = *capacity + *capacity / 2 + 8;
        if (!array_reserve(items_address, capacity, item_size, grown < needed ? needed : grown))
            return NULL;
        memcpy(&items, items_address, sizeof items);
    }
    char *added = memset(items + *count * item_size, 0, n * item_size);
    *count = needed;
    return added;
}
