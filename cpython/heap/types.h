// Recognises type objects, and reads strings.
#pragma once

#include "cpython/heap/heap.h"

struct text {
    char bytes[256]; // UTF-8, cut if it is longer
    bool is_interned;
};

void types_start(struct heap *heap);

// The index of the type at an address, or NO_NODE if there is none. The heap's types may move.
uint32_t type_at(struct heap *heap, uint64_t address);

// KIND_OTHER if there is no object at the address. It may be a static one, in no block.
enum type_kind kind_of_object(struct heap *heap, uint64_t object);

// The name that a type or one of its bases gives the word at an offset of its instances, or "".
struct text member_name(struct heap *heap, uint64_t type, uint64_t offset);

// Empty unless there is a str at the address.
struct text str_at(struct heap *heap, uint64_t object);
