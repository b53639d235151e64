// A label list is key, NUL, value, NUL, and so on, up to an empty key.
// Nothing here allocates, locks or touches errno.
#pragma once

#include <stdbool.h>
#include <string.h>

static inline const char *label_value(const char *label) {
    return label + strlen(label) + 1;
}

static inline const char *label_next(const char *label) {
    return label_value(label_value(label));
}

// The value of the first label with this key, or NULL.
static inline const char *label_find(const char *list, const char *key) {
    for (; *list; list = label_next(list))
        if (strcmp(list, key) == 0)
            return label_value(list);
    return NULL;
}

// The length of the list with its final NUL, or 0 if it does not end within `size` bytes.
static inline size_t label_list_size(const char *list, size_t size) {
    size_t at = 0;
    while (at < size && list[at])
        for (int string = 0; string < 2 && at < size; string++)
            at += strnlen(list + at, size - at) + 1;
    return at < size ? at + 1 : 0;
}
