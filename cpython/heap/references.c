#include "cpython/heap/references.h"

#include "cpython/heap/types.h"
#include "cpython/text.h"

#include <string.h>
#include <sys/param.h>

// 3.10's frames are objects, and its code has three tuples of names.
enum {
    OLD_FRAME_STACK = 64,
    OLD_FRAME_STACK_DEPTH = 80,
    OLD_FRAME_LOCALS = 352,
    OLD_CODE_FREE_NAMES = 80,
    OLD_CODE_CELL_NAMES = 88,
    OLD_CODE_SPARE_FRAME = 128,
};

enum {
    FRAME_OBJECT_FRAME = 24,
    TAG_BITS = 3, // from 3.14, a frame's pointers have flags in these
    MOST_CALLERS = 1024,
};

struct reader {
    struct heap *heap;
    const struct visitor *visitor;
    uint64_t object, limit; // of its block
    struct type type;
};

static inline void give(const struct reader *reader, struct reference reference) {
    if (reference.target)
        reader->visitor->visit(reader->visitor->context, &reference);
}

static inline void give_at(const struct reader *reader, enum reference_kind kind,
                           uint64_t address) {
    give(reader, (struct reference){kind, .target = word_of(reader->heap, address, 0)});
}

static void give_items(const struct reader *reader, uint64_t first, uint64_t count, uint64_t step) {
    count = spend(reader->heap, count);
    for (uint64_t i = 0; i < count; i++)
        give_at(reader, REFERENCE_ITEM, first + i * step);
}

// The words from one offset up to another. The list of weak references is not the object's own.
static void give_fields(const struct reader *reader, uint64_t from, uint64_t to,
                        bool are_doubtful) {
    to = MIN(to, reader->limit - reader->object);
    for (uint64_t offset = roundup(from, WORD); offset + WORD <= to; offset += WORD)
        if (!offset || ((int64_t)offset != reader->type.weak_list_offset &&
                        (int64_t)offset != reader->type.dict_offset))
            give(reader,
                 (struct reference){REFERENCE_FIELD, word_of(reader->heap, reader->object, offset),
                                    .index = offset, .is_doubtful = are_doubtful});
}

// The entries of a dict's table, each of which ends in a key and a value.
struct entries {
    uint64_t first_key, count, step;
};

static struct entries entries_of(struct heap *heap, uint64_t table) {
    enum { OLD_SIZE = 8, OLD_COUNT = 32, OLD_INDEXES = 40 };
    enum { INDEX_BYTES_LOG2 = 9, KIND = 10, COUNT = 24, INDEXES = 32, KIND_WITH_HASHES = 0 };
    if (!table)
        return (struct entries){0};
    if (heap->objects->minor_version == 10) {
        uint64_t size = word_of(heap, table, OLD_SIZE);
        uint64_t width = size <= UINT8_MAX    ? 1
                         : size <= UINT16_MAX ? 2
                         : size <= UINT32_MAX ? 4
                                              : 8;
        return (struct entries){table + OLD_INDEXES + size * width + WORD,
                                spend(heap, word_of(heap, table, OLD_COUNT)), UINT64_C(3) * WORD};
    }
    uint64_t hash_bytes = byte_at(&heap->memory, table + KIND) == KIND_WITH_HASHES ? WORD : 0;
    uint64_t index_bytes = UINT64_C(1) << byte_at(&heap->memory, table + INDEX_BYTES_LOG2) % 64;
    return (struct entries){table + INDEXES + index_bytes + hash_bytes,
                            spend(heap, word_of(heap, table, COUNT)),
                            hash_bytes + UINT64_C(2) * WORD};
}

// The instances of a class share one table of keys, and each has an array of values.
static void give_shared(const struct reader *reader, enum reference_kind kind, uint64_t table,
                        uint64_t values) {
    struct heap *heap = reader->heap;
    struct entries entries = entries_of(heap, table);
    if (heap->objects->attributes == ATTRIBUTES_INLINE) { // the array starts with its capacity
        entries.count = MIN(entries.count, byte_at(&heap->memory, values));
        values += WORD;
    }
    for (uint64_t i = 0; i < entries.count; i++)
        give(reader,
             (struct reference){kind, word_of(heap, values, i * WORD),
                                .name = word_of(heap, entries.first_key, i * entries.step)});
}

static void give_values_buffer(const struct reader *reader, uint64_t values) {
    enum { IS_IN_INSTANCE = 2 };
    if (reader->heap->objects->attributes != ATTRIBUTES_INLINE ||
        !byte_at(&reader->heap->memory, values + IS_IN_INSTANCE))
        give(reader, (struct reference){REFERENCE_BUFFER, .target = values});
}

static void give_dict(const struct reader *reader) {
    struct heap *heap = reader->heap;
    uint64_t table = word_of(heap, reader->object, DICT_KEYS);
    uint64_t values = word_of(heap, reader->object, DICT_VALUES);
    if (values) {
        give_values_buffer(reader, values);
        give(reader, (struct reference){REFERENCE_FIELD, table, .is_doubtful = true});
        give_shared(reader, REFERENCE_VALUE, table, values);
        return;
    }
    give(reader, (struct reference){REFERENCE_BUFFER, .target = table});
    struct entries entries = entries_of(heap, table);
    for (uint64_t i = 0; i < entries.count; i++) {
        uint64_t entry = entries.first_key + i * entries.step, key = word_of(heap, entry, 0);
        give(reader, (struct reference){REFERENCE_VALUE, word_of(heap, entry, WORD), .name = key});
        give(reader, (struct reference){REFERENCE_ITEM, .target = key});
    }
}

static uint64_t item_count(const struct reader *reader) {
    if (!reader->type.item_bytes)
        return 0;
    uint64_t length = word_of(reader->heap, reader->object, OBJECT_LENGTH);
    return MIN((int64_t)length < 0 ? -length : length, reader->limit - reader->object);
}

static uint64_t size_with_items(const struct reader *reader) {
    return reader->type.basic_bytes + item_count(reader) * reader->type.item_bytes;
}

static void give_managed_attributes(const struct reader *reader) {
    enum { VALUES_BEFORE = 32, DICT_BEFORE = 24, INLINE_IS_VALID = 3 };
    struct heap *heap = reader->heap;
    enum attribute_form form = heap->objects->attributes;
    uint64_t dict = word_of(heap, reader->object - DICT_BEFORE, 0), values = 0;
    if (form == ATTRIBUTES_TWO_POINTERS) {
        values = word_of(heap, reader->object - VALUES_BEFORE, 0);
    } else if (form == ATTRIBUTES_TAGGED_POINTER && dict % 2) {
        values = dict + 1;
        dict = 0;
    } else if (reader->type.flags & TYPE_HAS_INLINE_VALUES) {
        values = reader->object + reader->type.basic_bytes;
        values = byte_at(&heap->memory, values + INLINE_IS_VALID) ? values : 0;
    }
    if (values) {
        give_values_buffer(reader, values);
        give_shared(reader, REFERENCE_ATTRIBUTE,
                    word_of(heap, reader->type.address, heap->objects->type_shared_keys), values);
    }
    give(reader, (struct reference){REFERENCE_NAMESPACE, .target = dict});
}

static void give_attributes(const struct reader *reader) {
    int64_t offset = reader->type.dict_offset;
    if (reader->type.flags & TYPE_HAS_MANAGED_DICT)
        give_managed_attributes(reader);
    else if (offset) // a negative one counts from the end
        give_at(reader, REFERENCE_NAMESPACE,
                reader->object + offset +
                    (offset < 0 ? roundup(size_with_items(reader), WORD) : 0));
}

// A chain of blocks of 64 items, each between a link to the left and one to the right.
static void give_deque(const struct reader *reader) {
    enum { LEFT_BLOCK = 24, LEFT_INDEX = 40, BLOCK_ITEMS = 64 };
    enum { SPARE_COUNT = 72, SPARE_BLOCKS = 80, MOST_SPARE_BLOCKS = 16 }; // from 3.11
    struct heap *heap = reader->heap;
    uint64_t block = word_of(heap, reader->object, LEFT_BLOCK);
    uint64_t index = word_of(heap, reader->object, LEFT_INDEX) % BLOCK_ITEMS;
    for (uint64_t left = spend(heap, word_of(heap, reader->object, OBJECT_LENGTH));
         left && block;) {
        uint64_t count = MIN(left, BLOCK_ITEMS - index);
        give(reader, (struct reference){REFERENCE_BUFFER, .target = block});
        give_items(reader, block + (1 + index) * WORD, count, WORD);
        block = word_of(heap, block, (uint64_t)(1 + BLOCK_ITEMS) * WORD);
        left -= count;
        index = 0;
    }
    give_at(reader, REFERENCE_BUFFER, reader->object + LEFT_BLOCK); // an empty deque has one too
    uint64_t spare_count =
        heap->objects->minor_version == 10 ? 0 : word_of(heap, reader->object, SPARE_COUNT);
    for (uint64_t i = 0; i < MIN(spare_count, MOST_SPARE_BLOCKS); i++)
        give_at(reader, REFERENCE_BUFFER, reader->object + SPARE_BLOCKS + i * WORD);
}

// Its text, if that lies apart, and its UTF-8 form.
static void give_str(const struct reader *reader) {
    const struct python_layout *layout = &reader->heap->layout;
    struct python_text form = python_text_of(
        layout, (uint32_t)word_of(reader->heap, reader->object, python_text_flags_offset(layout)));
    give_at(reader, REFERENCE_BUFFER, reader->object + layout->ascii_text + WORD);
    if (form.is_apart)
        give_at(reader, REFERENCE_BUFFER, reader->object + form.offset);
}

uint64_t code_of_frame(struct heap *heap, uint64_t frame) {
    uint64_t code = word_of(heap, frame, heap->layout.frame.code) & ~(uint64_t)TAG_BITS;
    return kind_of_object(heap, code) == KIND_CODE ? code : 0;
}

static uint64_t length_of_names(struct heap *heap, uint64_t code, uint64_t offset) {
    return (uint32_t)word_of(heap, word_of(heap, code, offset), OBJECT_LENGTH);
}

static uint64_t count_locals(struct heap *heap, uint64_t code) {
    uint64_t count = length_of_names(heap, code, heap->objects->code_local_names);
    if (heap->objects->minor_version == 10)
        count += length_of_names(heap, code, OLD_CODE_CELL_NAMES) +
                 length_of_names(heap, code, OLD_CODE_FREE_NAMES);
    return count;
}

uint64_t local_name(struct heap *heap, uint64_t code, int64_t index) {
    const uint64_t tuples[] = {heap->objects->code_local_names, OLD_CODE_CELL_NAMES,
                               OLD_CODE_FREE_NAMES};
    uint64_t at = index + (index < 0 ? count_locals(heap, code) : 0);
    for (size_t i = 0; i < (heap->objects->minor_version == 10 ? COUNT_OF(tuples) : 1); i++) {
        uint64_t length = length_of_names(heap, code, tuples[i]);
        if (at < length)
            return word_of(heap, word_of(heap, code, tuples[i]),
                           heap->objects->tuple_items + at * WORD);
        at -= length;
    }
    return 0;
}

enum frame_trust {
    FRAME_AT_REST,
    FRAME_RUNNING, // it does not say how much of its stack is in use
    FRAME_OF_ANOTHER,
};

// How many of its slots, from the first local on, are in use.
static uint64_t slots_in_use(struct heap *heap, uint64_t frame, uint64_t local_count) {
    const struct object_layout *objects = heap->objects;
    if (objects->minor_version == 10)
        return local_count + (uint32_t)int_at(&heap->memory, frame + OLD_FRAME_STACK_DEPTH);
    if (objects->frame.top_is_pointer)
        return (word_of(heap, frame, objects->frame.top) - frame - objects->frame.locals) / WORD;
    return (uint32_t)int_at(&heap->memory, frame + objects->frame.top);
}

// Its function, code and globals; its variables; and the stack of its expressions.
static void give_frame(const struct reader *reader, uint64_t frame, enum frame_trust trust) {
    struct heap *heap = reader->heap;
    uint64_t code = code_of_frame(heap, frame);
    if (!code)
        return;
    bool is_old = heap->objects->minor_version == 10;
    uint64_t locals = frame + (is_old ? OLD_FRAME_LOCALS : heap->objects->frame.locals);
    uint64_t local_count = count_locals(heap, code);
    uint64_t count = spend(
        heap, local_count + (uint32_t)int_at(&heap->memory, code + heap->objects->code_stack_size));
    uint64_t in_use = slots_in_use(heap, frame, local_count);
    in_use = trust == FRAME_OF_ANOTHER                  ? 0
             : trust == FRAME_RUNNING || in_use > count ? local_count
                                                        : in_use;
    for (uint64_t i = 0; i < count; i++)
        give(reader, (struct reference){i < local_count ? REFERENCE_LOCAL : REFERENCE_FIELD,
                                        word_of(heap, locals, i * WORD) & ~(uint64_t)TAG_BITS, code,
                                        i < local_count ? i : 0, .is_doubtful = i >= in_use});
    for (uint64_t at = 0; !is_old && at < heap->layout.frame.instruction; at += WORD)
        if (at != heap->layout.frame.previous)
            give(reader,
                 (struct reference){REFERENCE_FIELD, word_of(heap, frame, at) & ~(uint64_t)TAG_BITS,
                                    .is_doubtful = trust == FRAME_OF_ANOTHER});
}

void each_reference_of_frame(struct heap *heap, uint64_t frame, const struct visitor *visitor) {
    give_frame(&(struct reader){.heap = heap, .visitor = visitor}, frame, FRAME_RUNNING);
}

// A frame that has not ended lives outside its object. It is a thread's or a generator's, which
// will have claimed its variables; or a greenlet's, which nothing else leads to.
static void give_frame_object(const struct reader *reader) {
    struct heap *heap = reader->heap;
    uint64_t own = heap->objects->frame.in_frame_object;
    if (heap->objects->minor_version == 10) {
        give_frame(reader, reader->object, FRAME_AT_REST);
        give_fields(reader, OBJECT_HEADER_BYTES + WORD, OLD_FRAME_STACK, false);
        give_fields(reader, OLD_FRAME_STACK + WORD, OLD_FRAME_STACK_DEPTH, false);
        return;
    }
    give_fields(reader, OBJECT_HEADER_BYTES, FRAME_OBJECT_FRAME, false);
    give_fields(reader, FRAME_OBJECT_FRAME + WORD, own, false);
    uint64_t frame = word_of(heap, reader->object, FRAME_OBJECT_FRAME);
    if (frame == reader->object + own) {
        give_frame(reader, frame, FRAME_AT_REST);
        return;
    }
    for (int i = 0; frame && i < MOST_CALLERS && spend(heap, 1); i++) {
        give_frame(reader, frame, FRAME_OF_ANOTHER);
        frame = word_of(heap, frame, heap->layout.frame.previous);
    }
}

static void give_generator(const struct reader *reader) {
    const struct object_layout *objects = reader->heap->objects;
    int8_t state =
        (int8_t)byte_at(&reader->heap->memory, reader->object + objects->frame.generator_state);
    if (state < (int8_t)objects->frame.cleared_state)
        give_frame(reader, reader->object + objects->frame.in_generator, FRAME_AT_REST);
    give_fields(reader, OBJECT_HEADER_BYTES, objects->frame.in_generator, false);
}

// Returns false for a type that has no part that needs decoding.
static bool give_built_in_part(const struct reader *reader) {
    struct heap *heap = reader->heap;
    uint64_t object = reader->object, length = word_of(heap, object, OBJECT_LENGTH);
    switch (reader->type.kind) {
    case KIND_PLAIN:
        return true;
    case KIND_STR:
        give_str(reader);
        return true;
    case KIND_LIST:
        give_at(reader, REFERENCE_BUFFER, object + LIST_ITEMS);
        give_items(reader, word_of(heap, object, LIST_ITEMS), length, WORD);
        return true;
    case KIND_TUPLE:
        length = MIN(length, (reader->limit - object) / WORD);
        give_items(reader, object + heap->objects->tuple_items, length, WORD);
        if (reader->type.is_subclass) // the likes of os.stat_result have items past their length
            give_fields(reader, heap->objects->tuple_items + length * WORD, UINT64_MAX, true);
        return true;
    case KIND_DICT:
        give_dict(reader);
        return true;
    case KIND_SET: // each key is followed by its hash
        give_at(reader, REFERENCE_BUFFER, object + SET_TABLE);
        give_items(reader, word_of(heap, object, SET_TABLE), word_of(heap, object, SET_MASK) + 1,
                   UINT64_C(2) * WORD);
        return true;
    case KIND_DEQUE:
        give_deque(reader);
        return true;
    case KIND_WEAK_REFERENCE:
        give_fields(reader, WEAK_REFERENCE_CALLBACK, WEAK_REFERENCE_CALLBACK + WORD, false);
        return true;
    case KIND_CODE: // its bytecode has caches of stale pointers, and so has 3.10's spare frame
        if (heap->objects->minor_version == 10)
            give_at(reader, REFERENCE_BUFFER, object + OLD_CODE_SPARE_FRAME);
        give_fields(reader, OBJECT_HEADER_BYTES, reader->type.basic_bytes, false);
        return true;
    case KIND_FRAME:
        give_frame_object(reader);
        return true;
    case KIND_GENERATOR:
        give_generator(reader);
        return true;
    default:
        return false;
    }
}

void each_reference(struct heap *heap, uint32_t id, const struct visitor *visitor) {
    enum block_state state = heap->blocks[id].state;
    if (state != BLOCK_RAW && state != BLOCK_OBJECT)
        return;
    struct extent extent = extent_of(heap, id);
    struct reader reader = {heap, visitor, extent.start, .limit = extent.limit};
    if (state == BLOCK_RAW) {
        give_fields(&reader, 0, UINT64_MAX, true);
        return;
    }
    reader.type = *type_of(heap, id);
    reader.object += reader.type.prefix_bytes;
    give_attributes(&reader);
    if (!give_built_in_part(&reader))
        give_fields(&reader, OBJECT_HEADER_BYTES, size_with_items(&reader), false);
    else if (reader.type.is_subclass && !reader.type.item_bytes)
        give_fields(&reader, reader.type.built_in_bytes, reader.type.basic_bytes, false);
    if (reader.type.flags & TYPE_IS_ON_HEAP)
        give(&reader, (struct reference){REFERENCE_FIELD, reader.type.address, .index = OBJECT_TYPE,
                                         .is_doubtful = true});
}

struct look_up {
    struct heap *heap;
    const char *key;
    uint64_t value;
};

static void take_if_wanted(void *context, const struct reference *reference) {
    struct look_up *look_up = context;
    if (!look_up->value && reference->kind == REFERENCE_VALUE &&
        word_of(look_up->heap, reference->name, OBJECT_LENGTH) == strlen(look_up->key) &&
        strcmp(str_at(look_up->heap, reference->name).bytes, look_up->key) == 0)
        look_up->value = reference->target;
}

uint64_t dict_value(struct heap *heap, uint64_t dict, const char *key) {
    struct look_up look_up = {heap, key, 0};
    if (kind_of_object(heap, dict) == KIND_DICT)
        give_dict(
            &(struct reader){heap, &(struct visitor){take_if_wanted, &look_up}, .object = dict});
    return look_up.value;
}
