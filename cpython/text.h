// Decodes a str object. Nothing here reads memory itself, allocates, locks or touches errno.
#pragma once

#include "cpython/layout.h"

#include <stddef.h>

struct python_text {
    uint32_t offset; // from the object, of the characters; or of a pointer to them, if `is_apart`
    unsigned width;  // of a character, in bytes; 0 if the object is no sound str
    bool is_apart;   // as in an instance of a subclass
    bool is_ascii, is_interned;
};

// A str has its length, its hash and then 32 bits of flags.
static inline uint32_t python_text_flags_offset(const struct python_layout *layout) {
    return layout->object_header_bytes + 2 * sizeof(uint64_t);
}

static inline struct python_text python_text_of(const struct python_layout *layout,
                                                uint32_t flags) {
    enum { INTERNED_BITS = 3, WIDTH_BITS = 7, IS_COMPACT = 8, IS_ASCII = 16 };
    uint32_t kind = flags >> layout->string_flags_shift, width = kind & WIDTH_BITS;
    bool is_short_form = (kind & IS_COMPACT) && (kind & IS_ASCII);
    return (struct python_text){.offset = is_short_form ? layout->ascii_text : layout->wide_text,
                                .width = width == 1 || width == 2 || width == 4 ? width : 0,
                                .is_apart = !(kind & IS_COMPACT),
                                .is_ascii = kind & IS_ASCII,
                                .is_interned = flags & INTERNED_BITS};
}

// Converts as many whole characters as fit, and returns the bytes written. It adds no NUL.
size_t python_text_to_utf8(const void *characters, size_t count, unsigned width, char *utf8,
                           size_t room_bytes);
