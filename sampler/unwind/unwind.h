// Walks the calling thread's stack by cached rules. No read can fault. It never allocates; it takes
// the rule cache's lock for an address that is new, and may change errno.
#pragma once

#include "sampler/ledger/stacks.h"
#include "sampler/os/arch.h"
#include "sampler/os/thread_stack.h"

// `known` is the part of the thread's own stack that earlier walks have found readable. Each thread
// keeps one, zeroed at first.
//
// `units` holds STACK_UNITS(depth). A stack that is not whole ends in LEDGER_FRAME_CUT. When the
// ledger has no room for one of its frames, the stack is empty.
struct stack unwind(const struct registers *caller, struct stack_window *known, uint16_t *units,
                    unsigned depth);
