// One step of a stack walk: from a frame's registers to those of its caller.
#pragma once

#include "tools/record/registers.h"
#include "tools/record/stack_memory.h"

#include <elfutils/libdw.h>

enum step_result {
    STEP_TO_CALLER,
    STEP_TO_INTERRUPTED, // out of a signal handler: the new pc follows no call
    STEP_OUTERMOST,      // the frame has no caller
    STEP_NEEDS_FRAME_POINTER,
    STEP_FAILED,
};

// Replaces the registers, for the first two results only. With no `rule` it follows the frame
// pointer, which code without unwind tables usually keeps.
enum step_result frame_step(Dwarf_Frame *rule, struct stack_memory *memory,
                            struct registers *registers);
