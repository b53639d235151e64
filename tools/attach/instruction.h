// As much of an x86-64 instruction as it takes to move it: its length, and what in it depends on
// its address.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum instruction_kind {
    INSTRUCTION_PLAIN,
    INSTRUCTION_PADDING,    // a nop or int3
    INSTRUCTION_USES_DATA,  // at a distance from itself
    INSTRUCTION_JUMP,       // these three go to a distance from themselves
    INSTRUCTION_BRANCH,     // on a condition
    INSTRUCTION_CALL,       //
    INSTRUCTION_LOOP,       // a branch that has no long form
    INSTRUCTION_COMES_BACK, // an indirect call, or a system call
};

struct instruction {
    enum instruction_kind kind;
    uint8_t length;
    uint8_t condition;   // of a branch
    uint8_t distance_at; // the offset of the distance in the instruction; 0 if it has none
    int32_t distance;    // from the instruction's end
};

// False if the bytes are no instruction that is known, or only the start of one.
bool instruction_decode(const uint8_t *bytes, size_t size, struct instruction *instruction);
