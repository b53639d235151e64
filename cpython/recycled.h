// Python keeps freed dicts, lists, tuples and floats in lists of its own, and hands them out again
// with no call that we could see. So such an object's stack is that of its first use, which may be
// by quite other code. This tells whether a block is of such a kind.
//
// It neither allocates nor locks, unless the memory's source does.
#pragma once

#include "cpython/objects.h"
#include "dump/base/memory_source.h"

// Starts zeroed but for the first two.
struct recycled_test {
    const struct object_layout *layout;
    const struct memory_source *memory;
    struct {
        uint64_t address;
        bool is_recycled;
    } known_types[16];
};

// `size` is what was asked for.
bool python_is_recycled(struct recycled_test *test, uint64_t address, uint64_t size);
