// How to get from the frame at one code address to its caller's.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// A frame's base is its caller's stack pointer.
enum rule_step {
    STEP_FROM_SP,     // base = sp + base_offset, and every slot lies between sp and the base
    STEP_FROM_FP,     // base = fp + base_offset
    STEP_FROM_RECORD, // the same, and every slot lies between fp and the base
    STEP_REALIGNED,   // base = the word at fp + base_offset, and fp_offset counts from fp
    STEP_LEAF,        // as STEP_FROM_SP, with the return address still in the link register
    STEP_SIGNAL,      // the kernel saved the registers of the interrupted code
    STEP_GUESS,       // there is no unwind entry: try the frame pointer
    STEP_OUTERMOST,
    STEP_UNKNOWN, // the unwind entry needs more than the registers that we follow
    STEP_NOT_YET, // libunwind has not been loaded
};

struct rule {
    int32_t base_offset;
    int32_t return_offset, fp_offset; // from the base
    uint8_t step;
    bool restores_fp;
    bool is_proved; // a walk has gone by this rule all the way to an outermost frame
};
