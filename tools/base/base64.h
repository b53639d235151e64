#pragma once

#include <resolv.h>
#include <stdlib.h>

// The caller frees the text.
static inline char *base64_of(const void *bytes, size_t size) {
    size_t text_size = (size + 2) / 3 * 4 + 1;
    char *text = malloc(text_size);
    b64_ntop(bytes, size, text, text_size);
    return text;
}
