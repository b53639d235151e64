// Walks the calling thread's Python frames, which stand still while it is inside malloc.
//
// One native call of the interpreter's loop runs one or more Python frames: here, a run. Each call
// leaves a struct on the native stack, whose address tells the native walk where the run belongs.
//
// No read can fault. It never allocates; it takes the frame table's lock, and may change errno.
#pragma once

#include "sampler/python/describe.h"
#include "sampler/python/interpreter.h"

// Starts zeroed.
struct python_walk {
    const struct python_layout *layout; // NULL until the walk has begun
    bool has_passed_loader;
    uintptr_t frame, cframe; // the next to be taken
    uintptr_t run_address;   // on the native stack; 0 if the run is too deep to find its end
    unsigned run_frames;     // still to be taken; 0 when there are no more runs
    unsigned frames_seen;
    struct probed_pages known;
    struct python_memo memo;
};

// Call it with each native frame's address, from the innermost on. The walk begins at the first
// that shows that the thread is in the interpreter, which therefore stays loaded meanwhile.
void python_walk_pass(struct python_walk *walk, uintptr_t code_address);

// Whether the next run belongs in place of the native frame that has this part of the stack.
static inline bool python_walk_is_due(const struct python_walk *walk, uintptr_t low,
                                      uintptr_t high) {
    return walk->run_frames &&
           (!walk->run_address || (walk->run_address >= low && walk->run_address < high));
}

// Puts the next run's frames at *units, and takes their number off *room. False if the ledger is
// full. If they do not all fit, *room is 0 afterwards and `run_frames` is not.
bool python_walk_take_run(struct python_walk *walk, uint16_t **units, unsigned *room);
