#include "cpython/heap/types.h"

#include "cpython/heap/blocks.h"
#include "cpython/text.h"

#include <stdlib.h>
#include <string.h>

enum {
    KNOWN_TYPES = 4096,
    MOST_METATYPES = 8,
    MOST_BASES = 64,
    LARGEST_INSTANCE_BYTES = 1 << 24,
};

static const struct {
    const char *name;
    enum type_kind kind;
} BUILT_IN[] = {
    {"bytes", KIND_PLAIN},
    {"int", KIND_PLAIN},
    {"float", KIND_PLAIN},
    {"complex", KIND_PLAIN},
    {"str", KIND_STR},
    {"list", KIND_LIST},
    {"tuple", KIND_TUPLE},
    {"dict", KIND_DICT},
    {"frozendict", KIND_DICT},
    {"set", KIND_SET},
    {"frozenset", KIND_SET},
    {"collections.deque", KIND_DEQUE},
    {"weakref", KIND_WEAK_REFERENCE}, // these three until 3.10.1
    {"weakproxy", KIND_WEAK_REFERENCE},
    {"weakcallableproxy", KIND_WEAK_REFERENCE},
    {"weakref.ReferenceType", KIND_WEAK_REFERENCE},
    {"weakref.ProxyType", KIND_WEAK_REFERENCE},
    {"weakref.CallableProxyType", KIND_WEAK_REFERENCE},
    {"code", KIND_CODE},
    {"frame", KIND_FRAME},
    {"generator", KIND_GENERATOR},
    {"coroutine", KIND_GENERATOR},
    {"async_generator", KIND_GENERATOR},
    {"module", KIND_MODULE},
    {"type", KIND_TYPE},
    {"function", KIND_FUNCTION},
    {"cell", KIND_CELL},
    {"functools._lru_cache_wrapper", KIND_LRU_CACHE},
    {"_thread._local", KIND_THREAD_LOCAL},
};

void types_start(struct heap *heap) {
    heap->known_types = calloc(KNOWN_TYPES, sizeof *heap->known_types);
}

static struct text c_string_at(struct heap *heap, uint64_t address) {
    struct text text = {0};
    for (size_t i = 0; address && i + 1 < sizeof text.bytes; i++)
        if (!(text.bytes[i] = (char)byte_at(&heap->memory, address + i)))
            break;
    return text;
}

// A looser test takes C code's buffers for objects. The type of a type is `type` or a subclass of
// it, and only `type` is its own type.
static bool is_type(struct heap *heap, uint64_t address) {
    if (!(word_of(heap, address, TYPE_FLAGS) & TYPE_IS_READY) ||
        word_of(heap, address, TYPE_BASIC_BYTES) - OBJECT_HEADER_BYTES > LARGEST_INSTANCE_BYTES ||
        word_of(heap, address, TYPE_ITEM_BYTES) > LARGEST_INSTANCE_BYTES)
        return false;
    for (int step = 0; step < MOST_METATYPES; step++) {
        uint64_t metatype = word_of(heap, address, OBJECT_TYPE);
        if (!metatype || !(word_of(heap, metatype, TYPE_FLAGS) & TYPE_IS_TYPE))
            return false;
        if (metatype == address)
            return true;
        address = metatype;
    }
    return false;
}

// A class of the program's may have a built-in's name, but is never immutable. Cython's own
// generator has that name too, and a fixed size.
static enum type_kind kind_by_name(struct heap *heap, uint64_t type) {
    if (!(word_of(heap, type, TYPE_FLAGS) & TYPE_IS_IMMUTABLE))
        return KIND_OTHER;
    struct text name = c_string_at(heap, word_of(heap, type, TYPE_NAME));
    for (size_t i = 0; i < COUNT_OF(BUILT_IN); i++)
        if (strcmp(name.bytes, BUILT_IN[i].name) == 0)
            return BUILT_IN[i].kind == KIND_GENERATOR && !word_of(heap, type, TYPE_ITEM_BYTES)
                       ? KIND_OTHER
                       : BUILT_IN[i].kind;
    return KIND_OTHER;
}

static void find_kind(struct heap *heap, struct type *type) {
    uint64_t base = type->address;
    for (int step = 0; base && step < MOST_BASES; step++, base = word_of(heap, base, TYPE_BASE)) {
        if ((type->kind = kind_by_name(heap, base)) != KIND_OTHER) {
            type->built_in_bytes = (uint32_t)word_of(heap, base, TYPE_BASIC_BYTES);
            type->is_subclass = step > 0;
            return;
        }
    }
}

// The bits that a version does not have may mean something else in it.
static uint64_t flags_of(struct heap *heap, uint64_t type) {
    static const uint64_t MISSING[] = {
        [ATTRIBUTES_IN_DICT] =
            TYPE_HAS_INLINE_VALUES | TYPE_HAS_MANAGED_WEAK_LIST | TYPE_HAS_MANAGED_DICT,
        [ATTRIBUTES_TWO_POINTERS] = TYPE_HAS_INLINE_VALUES | TYPE_HAS_MANAGED_WEAK_LIST,
        [ATTRIBUTES_TAGGED_POINTER] = TYPE_HAS_INLINE_VALUES,
        [ATTRIBUTES_INLINE] = 0,
    };
    return word_of(heap, type, TYPE_FLAGS) & ~MISSING[heap->objects->attributes];
}

static struct type read_type(struct heap *heap, uint64_t address) {
    struct type type = {
        .address = address,
        .flags = flags_of(heap, address),
        .basic_bytes = (uint32_t)word_of(heap, address, TYPE_BASIC_BYTES),
        .item_bytes = (uint32_t)word_of(heap, address, TYPE_ITEM_BYTES),
        .dict_offset = (int64_t)word_of(heap, address, TYPE_DICT_OFFSET),
        .weak_list_offset = (int64_t)word_of(heap, address, TYPE_WEAK_LIST_OFFSET),
    };
    type.prefix_bytes =
        (type.flags & TYPE_IS_COLLECTED ? COLLECTOR_LINK_BYTES : 0) +
        (type.flags & (TYPE_HAS_MANAGED_DICT | TYPE_HAS_MANAGED_WEAK_LIST) ? MANAGED_BYTES : 0);
    find_kind(heap, &type);
    struct text name = c_string_at(heap, word_of(heap, address, TYPE_NAME));
    const char *dot = strrchr(name.bytes, '.');
    type.name = string_table_add(heap->texts, dot ? dot + 1 : name.bytes);
    return type;
}

static uint32_t find_type(struct heap *heap, uint64_t address) {
    enum { SMALLEST_TYPE_BYTES = 400 };
    struct hash_search search = {.hash = hash_bytes(&address, sizeof address)};
    while (hash_index_next(&heap->type_index, &search))
        if (heap->types.items[search.item].address == address)
            return search.item;
    // Most candidates point to small objects, and these are turned away without a read.
    const struct run *run = run_at(heap, address);
    if ((run && run->block_bytes < SMALLEST_TYPE_BYTES) || !is_type(heap, address))
        return NO_NODE;
    struct type type = read_type(heap, address);
    hash_index_add(&heap->type_index, search.hash, (uint32_t)heap->types.count);
    *ARRAY_EXTEND(heap->types, 1) = type;
    return (uint32_t)heap->types.count - 1;
}

uint32_t type_at(struct heap *heap, uint64_t address) {
    enum { LOWEST_MAPPING = 1 << 16, ADDRESS_BITS = 48 };
    if (address < LOWEST_MAPPING || address % WORD || address >> ADDRESS_BITS)
        return NO_NODE;
    struct known_type *known = &heap->known_types[(address >> 4 ^ address >> 16) % KNOWN_TYPES];
    if (known->address != address)
        *known = (struct known_type){address, find_type(heap, address)};
    return known->number;
}

enum type_kind kind_of_object(struct heap *heap, uint64_t object) {
    uint32_t type = object ? type_at(heap, word_of(heap, object, OBJECT_TYPE)) : NO_NODE;
    return type == NO_NODE ? KIND_OTHER : heap->types.items[type].kind;
}

struct text member_name(struct heap *heap, uint64_t type, uint64_t offset) {
    enum { MEMBER_BYTES = 40, MEMBER_OFFSET = 16, MOST_MEMBERS = 512 }; // PyMemberDef
    for (int step = 0; type && step < MOST_BASES; step++, type = word_of(heap, type, TYPE_BASE)) {
        uint64_t member = word_of(heap, type, TYPE_MEMBERS);
        for (int i = 0; member && i < MOST_MEMBERS && word_of(heap, member, 0) && spend(heap, 1);
             i++, member += MEMBER_BYTES)
            if (word_of(heap, member, MEMBER_OFFSET) == offset)
                return c_string_at(heap, word_of(heap, member, 0));
    }
    return (struct text){0};
}

struct text str_at(struct heap *heap, uint64_t object) {
    struct text text = {0};
    if (kind_of_object(heap, object) != KIND_STR)
        return text;
    struct python_text form = python_text_of(
        &heap->layout, (uint32_t)word_of(heap, object, python_text_flags_offset(&heap->layout)));
    uint64_t start = form.is_apart ? word_of(heap, object, form.offset) : object + form.offset;
    uint64_t count = form.width ? word_of(heap, object, OBJECT_LENGTH) : 0;
    count = count < sizeof text.bytes ? count : sizeof text.bytes;
    uint8_t characters[4 * sizeof text.bytes]; // at the greatest width
    for (size_t i = 0; i < count * form.width; i++)
        characters[i] = byte_at(&heap->memory, start + i);
    python_text_to_utf8(characters, count, form.width, text.bytes, sizeof text.bytes - 1);
    text.is_interned = form.is_interned;
    return text;
}
