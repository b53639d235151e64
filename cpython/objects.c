#include "cpython/objects.h"

#include "dump/base/count_of.h"

// clang-format off
static const struct object_layout LAYOUTS[] = {
    {10, ATTRIBUTES_IN_DICT,        24, 864, 872, 72, 32, {0},                          32,  8, 152, 240},
    {11, ATTRIBUTES_TWO_POINTERS,   24, 864, 872, 96, 68, {72, 64, false, 48, 80, 75, 4}, 40, 16, 128, 224},
    {12, ATTRIBUTES_TAGGED_POINTER, 24, 872, 880, 96, 64, {72, 64, false, 48, 72, 67, 4}, 40, 72, 112, 208},
    {13, ATTRIBUTES_INLINE,         24, 872, 880, 96, 64, {72, 64, false, 64, 72, 67, 4},  0,  0, 128, 208},
    {14, ATTRIBUTES_INLINE,         32, 872, 880, 96, 64, {80, 64, true,  72, 72, 67, 4},  0,  0, 128, 208},
    {15, ATTRIBUTES_INLINE,         32, 880, 888, 96, 64, {80, 64, true,  72, 72, 67, 5},  0,  0, 152, 232},
};
// clang-format on

const struct object_layout *object_layout_of(const struct ledger_python *interpreter) {
    for (size_t i = 0; i < COUNT_OF(LAYOUTS); i++)
        if (LAYOUTS[i].minor_version == interpreter->minor_version &&
            interpreter->object_header_bytes == OBJECT_HEADER_BYTES)
            return &LAYOUTS[i];
    return NULL;
}
