#include "tools/record/stack_walk.h"

#include "tools/record/call_fit.h"
#include "tools/record/frame_step.h"

// How much of a stack one walk may search for a frame pointer. It bounds the work for a stack that
// is never whole, and is more than nearly any frame takes.
enum { MOST_SEARCHED_BYTES = 256 << 10 };

struct walk {
    struct code_map *map;
    struct stack_memory *memory;
    struct stack *stack;
};

// Adds the callers of the stack's last frame, whose registers these are. Returns why it stopped.
static enum step_result add_callers(const struct walk *walk, struct registers *registers) {
    struct stack *stack = walk->stack;
    while (stack->count < MOST_FRAMES) {
        const struct stack_frame *frame = &stack->frames[stack->count - 1];
        struct code_file *file = code_mapping_file(frame->mapping);
        Dwarf_Frame *rule =
            file ? code_file_rule(file, frame->address - frame->mapping->load_bias) : NULL;
        enum step_result result = frame_step(rule, walk->memory, registers);
        if (result != STEP_TO_CALLER && result != STEP_TO_INTERRUPTED)
            return result;
        uint64_t address = registers->values[REGISTER_PC] - (result == STEP_TO_CALLER);
        const struct code_mapping *mapping = code_map_find(walk->map, address);
        if (!mapping)
            return STEP_FAILED;
        stack->frames[stack->count++] = (struct stack_frame){address, mapping};
    }
    return STEP_FAILED;
}

// /proc tells only the stack pointer and pc of a waiting thread, and a frame that is measured from
// the frame pointer cannot be stepped over with those. But its return address lies somewhere above,
// next to where the frame pointer points. So do stale ones, left by earlier calls. The right one
// follows a call that could have led to this function, and the stack from there on is whole.
//
// A stale one often leads on to the right one, as if its dead function were still between the two.
// The second call then does not fit that function, which is why two calls are checked.
static bool search_frame_pointer(const struct walk *walk, const struct registers *registers) {
    struct stack *stack = walk->stack;
    const size_t known_count = stack->count;
    const struct stack_frame *frames = &stack->frames[known_count - 1];
    const uint64_t lowest = registers->values[REGISTER_SP];
    uint64_t word;
    for (uint64_t guess = lowest; guess - lowest < MOST_SEARCHED_BYTES &&
                                  stack_memory_word(walk->memory, guess + sizeof word, &word);
         guess += sizeof word) {
        struct stack_frame caller = {.address = (word & CODE_ADDRESS_MASK) - 1};
        caller.mapping = code_map_find(walk->map, caller.address);
        if (!call_fits(&caller, &frames[0]))
            continue;
        struct registers trial = *registers;
        register_set(&trial, REGISTER_FP, guess);
        if (add_callers(walk, &trial) == STEP_OUTERMOST && stack->count > known_count &&
            frames[1].address == caller.address &&
            (stack->count == known_count + 1 || call_fits(&frames[2], &frames[1])))
            return true;
        stack->count = known_count;
    }
    return false;
}

void stack_walk(struct code_map *map, struct stack_memory *memory, struct registers registers,
                struct stack *stack) {
    struct walk walk = {map, memory, stack};
    uint64_t pc = registers.values[REGISTER_PC];
    stack->frames[0] = (struct stack_frame){pc, code_map_find(map, pc)};
    stack->count = 1;
    enum step_result result = add_callers(&walk, &registers);
    stack->is_whole = result == STEP_OUTERMOST;
    if (result != STEP_NEEDS_FRAME_POINTER)
        return;
    bool had_missed = map->has_missed; // most words of a stack are no addresses of code
    stack->is_whole = search_frame_pointer(&walk, &registers);
    map->has_missed = had_missed || !stack->is_whole;
}
