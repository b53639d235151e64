// The ledger's stacks, each stored once. It knows nothing of what they are the stacks of.
// Nothing here allocates; stacks_intern takes the table's lock and may change errno.
#pragma once

#include "sampler/ledger/chains.h"

// A stack in the ledger's packed form, in the caller's buffer.
struct stack {
    uint16_t *units;
    uint32_t unit_count;
    uint32_t hash;
};

// The buffer for a stack of `depth` frames: two units each, the cut mark, and the hash's padding.
#define STACK_UNITS(depth) (2 * (depth) + 1 + 4)

// Returns where the next frame goes.
static inline uint16_t *stack_put_frame(uint16_t *units, uint32_t frame) {
    if (__builtin_expect(frame >= LEDGER_WIDE_FRAME, 0))
        *units++ = (uint16_t)(LEDGER_WIDE_FRAME | frame >> 16);
    *units++ = (uint16_t)frame;
    return units;
}

static inline struct stack stack_finish(uint16_t *units, uint16_t *end) {
    memset(end, 0, sizeof(uint64_t));
    uint32_t count = (uint32_t)(end - units);
    return (struct stack){units, count, chains_hash(units, count * sizeof *units, count)};
}

// Needs no lock, as a stored stack never changes.
static inline bool stack_equals(const struct stack *stack, const struct ledger_stack *stored) {
    return stored->unit_count == stack->unit_count &&
           memcmp(stored->units, stack->units, stack->unit_count * sizeof *stack->units) == 0;
}

// Returns 0 when there is no room.
ledger_ref stacks_intern(const struct stack *stack, enum ledger_priority priority);

bool stacks_lock_is_stuck(void);
