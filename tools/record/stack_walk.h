// Walks a thread's stack from outside, by the unwind tables of the files that it runs.
#pragma once

#include "tools/record/code_map.h"
#include "tools/record/registers.h"
#include "tools/record/stack_memory.h"

enum { MOST_FRAMES = 1024 };

struct stack_frame {
    uint64_t address;                   // of the instruction that is running, or inside a call
    const struct code_mapping *mapping; // may be NULL; it lasts until the map changes
};

struct stack {
    struct stack_frame frames[MOST_FRAMES]; // the leaf first
    size_t count;
    bool is_whole;
};

// Only the stack pointer and the pc have to be known.
void stack_walk(struct code_map *map, struct stack_memory *memory, struct registers registers,
                struct stack *stack);
