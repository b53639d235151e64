// What an object or a frame points to. Only the live slots of a container are read, since the rest
// are full of stale pointers, and the target of a weak reference is left out.
#pragma once

#include "cpython/heap/blocks.h"

enum reference_kind {
    REFERENCE_ITEM,      // of a list, tuple, set or deque; or a dict's key
    REFERENCE_VALUE,     // of a dict; `name` is its key
    REFERENCE_ATTRIBUTE, // `name` is a str
    REFERENCE_NAMESPACE, // the dict that has its attributes
    REFERENCE_FIELD,     // some other word, `index` bytes into the object; it may be anything
    REFERENCE_LOCAL,     // `name` is the code, and `index` says which of its variables
    REFERENCE_BUFFER,    // a block of its own, whose live words are given too
};

struct reference {
    enum reference_kind kind;
    uint64_t target, name, index;
    bool is_doubtful; // it may be stale, or be another's
};

struct visitor {
    void (*visit)(void *context, const struct reference *reference);
    void *context;
};

// A block that is no object gives each of its words, as a doubtful field.
void each_reference(struct heap *heap, uint32_t id, const struct visitor *visitor);
// For a frame that a thread is running, in any version.
void each_reference_of_frame(struct heap *heap, uint64_t frame, const struct visitor *visitor);

// The value under a str key, or 0.
uint64_t dict_value(struct heap *heap, uint64_t dict, const char *key);

// 0 if the frame runs no code object.
uint64_t code_of_frame(struct heap *heap, uint64_t frame);
// The str that names a variable of a code object's frames. A negative index counts from the last,
// where those of its closure are.
uint64_t local_name(struct heap *heap, uint64_t code, int64_t index);
