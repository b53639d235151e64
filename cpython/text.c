#include "cpython/text.h"

#include <string.h>

// Python keeps a file name's undecodable bytes as U+DC80 to U+DCFF.
size_t python_text_to_utf8(const void *characters, size_t count, unsigned width, char *utf8,
                           size_t room_bytes) {
    size_t size = 0;
    for (size_t i = 0; i < count && size + 4 <= room_bytes; i++) {
        uint32_t code = 0;
        memcpy(&code, (const char *)characters + i * width, width);
        if (code < 0x80 || (code >= 0xdc80 && code <= 0xdcff)) {
            utf8[size++] = (char)code;
            continue;
        }
        int following = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
        utf8[size++] = (char)(0xff80 >> following | code >> 6 * following);
        while (following--)
            utf8[size++] = (char)(0x80 | (code >> 6 * following & 0x3f));
    }
    return size;
}
