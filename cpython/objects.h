// Where CPython keeps the parts of its objects, in a 64-bit build with the GIL. Every number is an
// offset in bytes unless it says otherwise. Nothing here allocates, locks or touches errno.
//
// _Py_DebugOffsets leaves out the shared keys and the forms of an instance's attributes, so a new
// version needs a row in objects.c. tests/hosts/python/offsets.c checks a row against its headers.
#pragma once

#include "dump/base/ledger_format.h"

// The same in every known version.
enum {
    OBJECT_TYPE = 8,
    OBJECT_LENGTH = 16, // in a list, tuple, dict, str, deque and any object with items
    OBJECT_HEADER_BYTES = 16,
    COLLECTOR_LINK_BYTES = 16, // these come before an object that the collector can track
    MANAGED_BYTES = 16,        // and these before them, where Python manages its attributes
    TYPE_NAME = 24,
    TYPE_BASIC_BYTES = 32,
    TYPE_ITEM_BYTES = 40,
    TYPE_FLAGS = 168,
    TYPE_WEAK_LIST_OFFSET = 208,
    TYPE_MEMBERS = 240,
    TYPE_BASE = 256,
    TYPE_DICT_OFFSET = 288,
    LIST_ITEMS = 24,
    DICT_KEYS = 32,
    DICT_VALUES = 40,
    SET_LENGTH = 24,
    SET_MASK = 32,
    SET_TABLE = 40,
    MODULE_DICT = 16,
    FUNCTION_QUALIFIED_NAME = 40,
    FUNCTION_CODE = 48,
    FUNCTION_DEFAULTS = 56,
    FUNCTION_KEYWORD_DEFAULTS = 64,
    FUNCTION_CLOSURE = 72,
    FUNCTION_MODULE = 104,
    WEAK_REFERENCE_CALLBACK = 24,
    THREAD_NEXT = 8,
    THREAD_INTERPRETER = 16,
};

// In a type's flags.
#define TYPE_HAS_INLINE_VALUES (1U << 2)
#define TYPE_HAS_MANAGED_WEAK_LIST (1U << 3)
#define TYPE_HAS_MANAGED_DICT (1U << 4)
#define TYPE_IS_IMMUTABLE (1U << 8)
#define TYPE_IS_ON_HEAP (1U << 9)
#define TYPE_IS_READY (1U << 12)
#define TYPE_IS_COLLECTED (1U << 14)
#define TYPE_IS_INT (1U << 24)
#define TYPE_IS_LIST (1U << 25)
#define TYPE_IS_TUPLE (1U << 26)
#define TYPE_IS_DICT (1U << 29)
#define TYPE_IS_TYPE (1U << 31)

// Where an instance of a Python class keeps its attributes.
enum attribute_form {
    ATTRIBUTES_IN_DICT,        // 3.10: in a dict, at the offset that its type gives
    ATTRIBUTES_TWO_POINTERS,   // 3.11: before it are pointers to an array of values and to a dict
    ATTRIBUTES_TAGGED_POINTER, // 3.12: one pointer is to the dict, or if it is odd, to the values
    ATTRIBUTES_INLINE,         // from 3.13: the values follow it, until they move to a dict
};

struct object_layout {
    unsigned minor_version;
    enum attribute_form attributes;
    uint32_t tuple_items;
    uint32_t type_qualified_name, type_shared_keys;
    uint32_t code_local_names, code_stack_size;
    // 3.10's frames are objects, and have none of these.
    struct {
        uint32_t locals, top;
        bool top_is_pointer; // and not a count
        uint32_t in_frame_object, in_generator;
        uint32_t generator_state, cleared_state; // the second is a value of the first
    } frame;
    // From 3.13 these are 0, and _Py_DebugOffsets has them.
    uint32_t runtime_interpreters, interpreter_threads;
    uint32_t thread_dict, thread_context;
};

// NULL unless the objects of this interpreter can be decoded.
const struct object_layout *object_layout_of(const struct ledger_python *interpreter);

// From 3.14 the top bits are flags. An address has some of the bits in between.
static inline bool could_be_reference_count(uint64_t word) {
    return (uint16_t)(word >> 32) == 0;
}
