#include "cpython/recycled.h"

#include "dump/base/count_of.h"

enum {
    LARGEST_RECYCLED_BYTES = 208, // a tuple of 20
    FLOAT_BYTES = 24,
    FIRST_VERSION_TO_RECYCLE_INTS = 14,
};

// The smallest table of a dict has a list of its own. It starts with a reference count of 1 and
// its size, which from 3.11 is two logarithms and a kind.
static bool is_small_dict_table(const struct object_layout *layout, const uint64_t *words,
                                uint64_t size) {
    if (layout->minor_version == 10)
        return size == 168 && words[0] == 1 && words[1] == 8;
    return size == 120 && words[0] == 1 && words[1] % (1 << 24) == 0x010303;
}

// It goes by no name, since a core dump leaves out the text of a static type's name.
static bool look_at_type(const struct recycled_test *test, uint64_t type) {
    uint64_t flags = memory_word(test->memory, type + TYPE_FLAGS);
    uint64_t base = memory_word(test->memory, type + TYPE_BASE);
    if ((flags & (TYPE_IS_READY | TYPE_IS_ON_HEAP)) != TYPE_IS_READY || !base ||
        memory_word(test->memory, base + TYPE_BASE) ||
        memory_word(test->memory, base + TYPE_BASIC_BYTES) != OBJECT_HEADER_BYTES)
        return false;
    if (flags & TYPE_IS_INT)
        return test->layout->minor_version >= FIRST_VERSION_TO_RECYCLE_INTS;
    return flags & (TYPE_IS_LIST | TYPE_IS_TUPLE | TYPE_IS_DICT) ||
           (memory_word(test->memory, type + TYPE_BASIC_BYTES) == FLOAT_BYTES &&
            !memory_word(test->memory, type + TYPE_ITEM_BYTES) && !(flags & TYPE_IS_COLLECTED));
}

static bool is_recycled_object(struct recycled_test *test, const uint64_t *header) {
    uint64_t type = header[1];
    if (!could_be_reference_count(header[0]) || !type || type % sizeof type)
        return false;
    __auto_type known = &test->known_types[(type >> 5 ^ type >> 9) % COUNT_OF(test->known_types)];
    if (known->address != type)
        known->is_recycled = look_at_type(test, known->address = type);
    return known->is_recycled;
}

bool python_is_recycled(struct recycled_test *test, uint64_t address, uint64_t size) {
    uint64_t words[(COLLECTOR_LINK_BYTES + OBJECT_HEADER_BYTES) / sizeof(uint64_t)] = {0};
    if (size < FLOAT_BYTES || size > LARGEST_RECYCLED_BYTES ||
        !memory_read(test->memory, address, words, size < sizeof words ? size : sizeof words))
        return false;
    return is_small_dict_table(test->layout, words, size) ||
           is_recycled_object(test, size <= sizeof words ? words : words + 2);
}
