// Where one version of CPython keeps what a walk of its frames needs. Every number is an offset in
// bytes from the start of its struct. Nothing here allocates, locks or touches errno.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// How to tell which Python frames belong to which native call of the interpreter's loop.
enum python_runs {
    // 3.10: each frame has a call of its own, which keeps a CFrame on the native stack.
    RUN_IS_ONE_FRAME,
    // 3.11: a call has a CFrame, and runs the frames down to one that is marked as its entry.
    RUN_ENDS_AT_MARK,
    // From 3.12: a call puts a frame with no code on the native stack, under those that it runs.
    RUN_ENDS_AT_SHIM,
};

struct python_layout {
    unsigned minor_version;
    enum python_runs runs;
    uint32_t object_header_bytes; // the pointer to the object's type is its last word
    uint32_t string_flags_shift;  // of `kind`, which `compact` and `ascii` follow
    uint32_t ascii_text, wide_text;
    struct {
        uint32_t cframe; // 0 from 3.13, which has no CFrame
        uint32_t frame;  // 0 where the CFrame has it
    } thread;
    struct {
        uint32_t frame, previous;
    } cframe;
    struct {
        uint32_t code, previous, instruction;
        uint32_t mark;       // `is_entry` in 3.11, and `owner` after it
        uint32_t copy_index; // 0 unless each thread has its own copy of the bytecode
    } frame;
    struct {
        uint32_t name, file, line_table, first_line;
        uint32_t bytecode; // 0 in 3.10, whose frames hold an index and not a pointer
        uint32_t copies;
    } code;
};

// For 3.10 to 3.12, which do not describe themselves. False for any other version.
bool python_layout_from_table(unsigned minor_version, struct python_layout *layout);

// From 3.13, the variable _PyRuntime starts with a table of offsets. False if it has no such table,
// or one that is not understood.
enum { PYTHON_RUNTIME_WORDS = 512 };
bool python_layout_from_runtime(const uint64_t runtime[PYTHON_RUNTIME_WORDS],
                                struct python_layout *layout);
