// CPython describes the formats in Objects/lnotab_notes.txt and InternalDocs/code_objects.md.
#include "cpython/line_table.h"

// Pairs of bytes: how many bytes of code an entry covers, and how far the line moves before it.
int32_t python_line_offset_3_10(const uint8_t *table, size_t size, size_t instruction) {
    enum { NO_LINE = -128 };
    uint32_t line = 0;
    size_t covered_bytes = 0;
    for (size_t at = 0; at + 1 < size; at += 2) {
        int step = table[at + 1] < 128 ? table[at + 1] : table[at + 1] - 256;
        line += step == NO_LINE ? 0 : step;
        covered_bytes += table[at];
        if (covered_bytes > 2 * instruction)
            return step == NO_LINE ? 0 : (int32_t)line;
    }
    return 0;
}

// An entry's first byte, and no other, has the top bit set. Its next four bits are the form, and
// its last three the number of code units that it covers, less one.
enum {
    STARTS_ENTRY = 0x80,
    FORM_SAME_LINE = 10, // and all below it; the next two move on by one line and by two
    FORM_NO_COLUMNS = 13,
    FORM_LONG = 14,
    FORM_NO_LINE = 15,
};

// Six bits to a byte, the lowest first. The number's own lowest bit is its sign.
static uint32_t signed_varint(const uint8_t *at, const uint8_t *end) {
    enum { MORE_FOLLOWS = 0x40 };
    uint32_t number = 0;
    for (unsigned shift = 0; at < end && shift < 32; shift += 6) {
        number |= (uint32_t)(*at % MORE_FOLLOWS) << shift;
        if (!(*at++ & MORE_FOLLOWS))
            break;
    }
    return number & 1 ? -(number >> 1) : number >> 1;
}

int32_t python_line_offset(const uint8_t *table, size_t size, size_t instruction) {
    uint32_t line = 0; // unsigned, so that a damaged table cannot make it overflow
    size_t covered = 0;
    for (const uint8_t *at = table, *end = table + size; at < end; at++) {
        if (!(*at & STARTS_ENTRY))
            continue;
        unsigned form = *at >> 3 & 15;
        if (form == FORM_NO_COLUMNS || form == FORM_LONG)
            line += signed_varint(at + 1, end);
        else if (form > FORM_SAME_LINE && form != FORM_NO_LINE)
            line += form - FORM_SAME_LINE;
        covered += (*at & 7) + 1;
        if (covered > instruction)
            return form == FORM_NO_LINE ? 0 : (int32_t)line;
    }
    return 0;
}
