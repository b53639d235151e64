// A function's first instructions make way for a jump to its slot's code. That tests whether the
// library must see the call, and otherwise runs those instructions and jumps back.
#pragma once

#include "dump/base/attachment.h"

#include <stdbool.h>
#include <stddef.h>

struct function_code {
    uint64_t address;
    const uint8_t *bytes; // these go on for LONGEST_MOVED bytes, if the function is shorter
    size_t size;
};

enum { LONGEST_MOVED = 20 };

struct slot_code {
    uint64_t address; // the caller sets this, and leaves the rest zeroed
    uint8_t bytes[SLOT_CODE_BYTES], size;
    uint8_t jump[JUMP_BYTES];
    // For each offset in the function that the jump covers, where the instruction that started
    // there is now. 0 if none did.
    uint64_t moved[JUMP_BYTES];
};

// Returns NULL, or why the function's start cannot be moved.
const char *why_immovable(const struct function_code *function);

// With no `test`, every call goes to `thunk`. False if something is out of reach.
bool slot_code_write(struct slot_code *code, const struct function_code *function,
                     const struct fast_test *test, uint64_t thunk);
