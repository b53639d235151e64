// libdw gives each rule as a DWARF expression. The CFA (canonical frame address) is the caller's
// stack pointer, and most expressions say where a register was saved relative to it.
#include "tools/record/frame_step.h"

#include <dwarf.h>

enum { MOST_OPERANDS = 16 };

struct evaluation {
    const struct registers *registers;
    struct stack_memory *memory;
    uint64_t cfa;
    uint64_t operands[MOST_OPERANDS];
    size_t depth;
    bool lacked_frame_pointer;
};

static bool push(struct evaluation *state, uint64_t value) {
    if (state->depth == MOST_OPERANDS)
        return false;
    state->operands[state->depth++] = value;
    return true;
}

static bool push_register(struct evaluation *state, uint64_t number, uint64_t offset) {
    if (register_is_known(state->registers, number))
        return push(state, state->registers->values[number] + offset);
    state->lacked_frame_pointer |= number == REGISTER_FP;
    return false;
}

static bool combine(struct evaluation *state, uint8_t operation) {
    if (state->depth < 2)
        return false;
    uint64_t right = state->operands[--state->depth], *left = &state->operands[state->depth - 1];
    switch (operation) {
    case DW_OP_plus:
        *left += right;
        return true;
    case DW_OP_minus:
        *left -= right;
        return true;
    case DW_OP_mul:
        *left *= right;
        return true;
    case DW_OP_and:
        *left &= right;
        return true;
    case DW_OP_shl:
        *left = right < 64 ? *left << right : 0;
        return true;
    case DW_OP_ge:
        *left = (int64_t)*left >= (int64_t)right;
        return true;
    default:
        return false;
    }
}

// It knows what compilers, linkers (for the PLT), glibc and OpenSSL's assembly put in these tables.
static bool apply(struct evaluation *state, const Dwarf_Op *op) {
    uint64_t *top = state->depth ? &state->operands[state->depth - 1] : NULL;
    if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
        return push(state, op->atom - DW_OP_lit0);
    if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts)
        return push(state, op->number);
    if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
        return push_register(state, op->atom - DW_OP_breg0, op->number);
    switch (op->atom) {
    case DW_OP_bregx:
        return push_register(state, op->number, op->number2);
    case DW_OP_regx:
        return push_register(state, op->number, 0);
    case DW_OP_call_frame_cfa:
        return push(state, state->cfa);
    case DW_OP_plus_uconst:
        return push(state, op->number) && combine(state, DW_OP_plus);
    case DW_OP_deref:
        return top && stack_memory_word(state->memory, *top, top);
    case DW_OP_drop:
        return top && state->depth--;
    case DW_OP_stack_value:
        return true;
    default:
        return combine(state, op->atom);
    }
}

static bool evaluate(struct evaluation *state, const Dwarf_Op *ops, size_t count, uint64_t *value) {
    state->depth = 0;
    for (size_t i = 0; i < count; i++)
        if (!apply(state, &ops[i]))
            return false;
    if (state->depth)
        *value = state->operands[state->depth - 1];
    return state->depth;
}

// Returns false if the rule says that the register has no value in the caller. libdw says so of
// some that the rule merely does not mention, so the old value is kept in that case too.
static bool restore(struct evaluation *state, Dwarf_Frame *rule, unsigned number,
                    struct registers *caller) {
    Dwarf_Op room[3], *ops;
    size_t count;
    if (dwarf_frame_register(rule, (int)number, room, &ops, &count) != 0)
        return true;
    if (count == 0)
        return ops == NULL;
    uint64_t value;
    bool is_place = ops[count - 1].atom != DW_OP_stack_value && ops[count - 1].atom != DW_OP_regx;
    if (!evaluate(state, ops, count, &value)) {
        caller->known &= ~(UINT64_C(1) << number);
        return true;
    }
    // In an epilogue the rule still names a slot that has been popped, and perf copies nothing
    // below the stack pointer. The register itself has the value by then.
    if (is_place && value < state->registers->values[REGISTER_SP] && value < state->cfa)
        return true;
    if (!is_place || stack_memory_word(state->memory, value, &value))
        register_set(caller, number, value);
    else
        caller->known &= ~(UINT64_C(1) << number);
    return true;
}

static enum step_result follow_rule(Dwarf_Frame *rule, struct stack_memory *memory,
                                    struct registers *registers) {
    struct evaluation state = {.registers = registers, .memory = memory};
    struct registers caller = *registers;
    bool is_signal_frame;
    int link = dwarf_frame_info(rule, NULL, NULL, &is_signal_frame);
    Dwarf_Op *ops;
    size_t count;
    if (link < 0 || link >= REGISTER_COUNT || dwarf_frame_cfa(rule, &ops, &count) != 0)
        return STEP_FAILED;
    if (!evaluate(&state, ops, count, &state.cfa))
        return state.lacked_frame_pointer ? STEP_NEEDS_FRAME_POINTER : STEP_FAILED;
    for (int number = 0; number < REGISTER_COUNT; number++)
        if (!restore(&state, rule, number, &caller) && number == link)
            return STEP_OUTERMOST;
    // A stack that does not move outwards could loop. A handler may have had a stack of its own.
    if (!register_is_known(&caller, link) ||
        (!is_signal_frame && state.cfa < registers->values[REGISTER_SP]))
        return STEP_FAILED;
    register_set(&caller, REGISTER_PC, caller.values[link] & CODE_ADDRESS_MASK);
    register_set(&caller, REGISTER_SP, state.cfa);
    *registers = caller;
    return is_signal_frame ? STEP_TO_INTERRUPTED : STEP_TO_CALLER;
}

// The frame pointer points at the caller's, and the return address comes next.
static enum step_result follow_frame_pointer(struct stack_memory *memory,
                                             struct registers *registers) {
    if (!register_is_known(registers, REGISTER_FP))
        return STEP_NEEDS_FRAME_POINTER;
    uint64_t frame = registers->values[REGISTER_FP], outer_frame, return_address;
    if (frame < registers->values[REGISTER_SP] || !stack_memory_word(memory, frame, &outer_frame) ||
        !stack_memory_word(memory, frame + sizeof frame, &return_address))
        return STEP_FAILED;
    registers->known = 0;
    register_set(registers, REGISTER_FP, outer_frame);
    register_set(registers, REGISTER_SP, frame + 2 * sizeof frame);
    register_set(registers, REGISTER_PC, return_address & CODE_ADDRESS_MASK);
    return STEP_TO_CALLER;
}

enum step_result frame_step(Dwarf_Frame *rule, struct stack_memory *memory,
                            struct registers *registers) {
    return rule ? follow_rule(rule, memory, registers) : follow_frame_pointer(memory, registers);
}
