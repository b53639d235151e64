// Gives out the frame numbers that stacks are made of. A native frame is an address in a module. A
// text frame is a line of a function that has no address, such as one of an interpreted language.
//
// These take the frame table's lock, which nests inside the rule cache's and outside the clients'.
// They return 0 when the ledger has no room. They never allocate, and may change errno.
#pragma once

#include "sampler/ledger/ledger.h"

// Each call gives a new number: the rule cache remembers the addresses that it has seen.
uint32_t frames_add_native(uintptr_t address, uint32_t module);

// The texts need no NUL. Each is cut at a NUL, or after LEDGER_TEXT_MAX bytes.
struct function_text {
    const char *name, *file;
    size_t name_bytes, file_bytes;
    uint32_t first_line;
};

// Equal arguments give equal results, for the whole run. The text is copied into the ledger.
ledger_ref frames_intern_function(const struct function_text *function);
uint32_t frames_intern_line(ledger_ref function, uint32_t line);

// For fork.
void frames_lock(void);
void frames_unlock(void);

bool frames_lock_is_stuck(void);
