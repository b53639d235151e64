// Turns one of CPython's frames into a text frame of the ledger: its function, file and line.
// It calls nothing of Python's and changes none of its memory, so it needs no GIL. It never
// allocates; it takes the frame table's lock, and may change errno.
#pragma once

#include "cpython/layout.h"
#include "sampler/python/probed.h"

// What the frame before was found to run. No object of a thread's frames is freed during one walk,
// so for that long an address does stand for its contents. It starts zeroed.
struct python_memo {
    uintptr_t code, file;
    uint64_t code_digest, file_digest;
};

// Returns the frame's number, or 0 for a frame that runs no code of the program's, or cannot be
// read. It also returns 0 when the ledger has no room, and then sets *is_full.
uint32_t python_describe(const struct python_layout *layout, const struct probed_pages *known,
                         uintptr_t frame, struct python_memo *memo, bool *is_full);
