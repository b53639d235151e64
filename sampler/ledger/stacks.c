#include "sampler/ledger/stacks.h"

static struct lock lock; // guards the two below
static struct chains by_hash;
static struct ledger_appender appender;

static struct ledger_stack *add_locked(const struct stack *stack, enum ledger_priority priority) {
    size_t unit_bytes = stack->unit_count * sizeof *stack->units;
    size_t size = offsetof(struct ledger_stack, units) + unit_bytes;
    struct ledger_stack *stored = ledger_reserve(&appender, LEDGER_STACKS, size, priority);
    if (!stored)
        return NULL;
    stored->link.hash = stack->hash;
    stored->unit_count = (uint16_t)stack->unit_count;
    memcpy(stored->units, stack->units, unit_bytes);
    chains_add(&by_hash, &stored->link);
    ledger_publish(&appender, size);
    return stored;
}

ledger_ref stacks_intern(const struct stack *stack, enum ledger_priority priority) {
    lock_take(&lock);
    struct ledger_stack *stored = chains_first(&by_hash, stack->hash);
    while (stored && !stack_equals(stack, stored))
        stored = chains_next(&stored->link);
    if (!stored)
        stored = add_locked(stack, priority);
    lock_release(&lock);
    return stored ? ledger_ref_of(stored) : 0;
}

bool stacks_lock_is_stuck(void) {
    return lock_is_stuck(&lock);
}
