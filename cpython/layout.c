#include "cpython/layout.h"

#include "dump/base/count_of.h"

#include <string.h>

// From offsetof in each version's headers. They are the same on x86-64 and aarch64.
static const struct python_layout TABLE[] = {
    {
        .minor_version = 10,
        .runs = RUN_IS_ONE_FRAME,
        .object_header_bytes = 16,
        .string_flags_shift = 2,
        .ascii_text = 48,
        .wide_text = 72,
        .thread = {.cframe = 48, .frame = 24},
        .cframe = {.previous = 8},
        .frame = {.code = 32, .previous = 24, .instruction = 96},
        .code = {.name = 112, .file = 104, .line_table = 120, .first_line = 40},
    },
    {
        .minor_version = 11,
        .runs = RUN_ENDS_AT_MARK,
        .object_header_bytes = 16,
        .string_flags_shift = 2,
        .ascii_text = 48,
        .wide_text = 72,
        .thread = {.cframe = 56},
        .cframe = {.frame = 8, .previous = 16},
        .frame = {.code = 32, .previous = 48, .instruction = 56, .mark = 68},
        .code = {.name = 128, .file = 112, .line_table = 136, .first_line = 72, .bytecode = 184},
    },
    {
        .minor_version = 12,
        .runs = RUN_ENDS_AT_SHIM,
        .object_header_bytes = 16,
        .string_flags_shift = 2,
        .ascii_text = 40,
        .wide_text = 56,
        .thread = {.cframe = 56},
        .cframe = {.frame = 0, .previous = 8},
        .frame = {.code = 0, .previous = 8, .instruction = 56, .mark = 70},
        .code = {.name = 128, .file = 112, .line_table = 136, .first_line = 68, .bytecode = 192},
    },
};

bool python_layout_from_table(unsigned minor_version, struct python_layout *layout) {
    for (size_t i = 0; i < COUNT_OF(TABLE); i++) {
        if (TABLE[i].minor_version == minor_version) {
            *layout = TABLE[i];
            return true;
        }
    }
    return false;
}

// _Py_DebugOffsets is a list of groups of words, one group for each struct. Every version adds
// groups, and words at the end of a group, and says nowhere how long they are. So each group that
// we need is found by its shape, in the order in which they have always come. These are the words
// that the groups start with.
struct table_head {
    char cookie[8];
    uint64_t version, is_free_threaded;
};

struct thread_group {
    uint64_t size, previous, next, interpreter, frame;
};

struct frame_group {
    uint64_t size, previous, code, instruction, locals, owner;
    uint64_t stack_pointer, copy_index; // from 3.14
};

struct code_group {
    uint64_t size, file, name, qualified_name, line_table, first_line;
    uint64_t argument_count, local_names, local_kinds, bytecode;
    uint64_t copies; // from 3.14
};

struct object_group {
    uint64_t size, type;
};

struct string_group {
    uint64_t size, flags, length, ascii_text;
};

enum {
    WORD = sizeof(uint64_t),
    SEARCHED_WORDS = PYTHON_RUNTIME_WORDS / 2, // the table of 3.15 has about 120
    LARGEST_STRUCT = 4096,
};

static bool is_thread_group(const void *words) {
    const struct thread_group *group = words;
    return group->previous == 0 && group->next == WORD && group->interpreter == 2 * WORD &&
           group->frame > group->interpreter && group->frame < group->size &&
           group->frame % WORD == 0 && group->size < LARGEST_STRUCT;
}

static bool is_frame_group(const void *words) {
    const struct frame_group *group = words;
    return group->code == 0 && group->previous == WORD && group->size == group->locals + WORD &&
           group->size < LARGEST_STRUCT && group->instruction < group->locals &&
           group->instruction % WORD == 0 && group->owner < group->locals;
}

static bool is_code_group(const void *words) {
    const struct code_group *group = words;
    return group->name == group->file + WORD && group->qualified_name == group->name + WORD &&
           group->line_table == group->qualified_name + WORD && group->first_line < group->file &&
           group->line_table < group->bytecode && group->bytecode < group->size &&
           group->size < LARGEST_STRUCT;
}

static bool is_object_group(const void *words) {
    const struct object_group *group = words;
    return group->type >= WORD && group->size == group->type + WORD && group->size <= 8 * WORD;
}

static bool is_string_group(const void *words) {
    const struct string_group *group = words;
    return group->length >= 2 * WORD && group->flags == group->length + 2 * WORD &&
           group->ascii_text == group->flags + WORD && group->size > group->ascii_text;
}

// Moves `*at` to the next word at which such a group starts, or to NULL.
static const void *find_group(const uint64_t **at, const uint64_t *end,
                              bool (*fits)(const void *words)) {
    while (*at && !fits(++*at))
        if (*at >= end)
            *at = NULL;
    return *at;
}

bool python_layout_from_runtime(const uint64_t runtime[PYTHON_RUNTIME_WORDS],
                                struct python_layout *layout) {
    const struct table_head *head = (const void *)runtime;
    const uint64_t *at = runtime + 2, *end = runtime + SEARCHED_WORDS;
    if (memcmp(head->cookie, "xdebugpy", sizeof head->cookie) != 0)
        return false;
    const struct thread_group *thread = find_group(&at, end, is_thread_group);
    const struct frame_group *frame = find_group(&at, end, is_frame_group);
    const struct code_group *code = find_group(&at, end, is_code_group);
    const struct object_group *object = find_group(&at, end, is_object_group);
    const struct string_group *string = find_group(&at, end, is_string_group);
    if (!string || string->length != object->size)
        return false;
    unsigned minor_version = head->version >> 16 & 0xff;
    bool has_copies = head->is_free_threaded && minor_version >= 14;
    *layout = (struct python_layout){
        .minor_version = minor_version,
        .runs = RUN_ENDS_AT_SHIM,
        .object_header_bytes = object->size,
        // The version that brought the copies also gave `interned` a whole byte.
        .string_flags_shift = has_copies ? 8 : 2,
        .ascii_text = string->ascii_text,
        .wide_text = string->ascii_text + 2 * WORD, // after the cached UTF-8 form and its length
        .thread = {.frame = thread->frame},
        .frame = {.code = frame->code,
                  .previous = frame->previous,
                  .instruction = frame->instruction,
                  .mark = frame->owner,
                  .copy_index = has_copies ? frame->copy_index : 0},
        .code = {.name = code->qualified_name,
                 .file = code->file,
                 .line_table = code->line_table,
                 .first_line = code->first_line,
                 .bytecode = code->bytecode,
                 .copies = has_copies ? code->copies : 0},
    };
    return true;
}
