#include "dump/base/seccomp_filter.h"

#include <linux/audit.h>
#include <linux/seccomp.h>
#include <string.h>

#ifdef __x86_64__
#define OWN_AUDIT_ARCH AUDIT_ARCH_X86_64
#else
#define OWN_AUDIT_ARCH AUDIT_ARCH_AARCH64
#endif

static uint32_t compute(unsigned operation, uint32_t left, uint32_t right) {
    // clang-format off
    switch (operation) {
    case BPF_ADD: return left + right;
    case BPF_SUB: return left - right;
    case BPF_MUL: return left * right;
    case BPF_DIV: return right ? left / right : 0;
    case BPF_AND: return left & right;
    case BPF_OR:  return left | right;
    case BPF_XOR: return left ^ right;
    case BPF_LSH: return left << right % 32;
    case BPF_RSH: return left >> right % 32;
    default:      return -left;
    }
    // clang-format on
}

static uint32_t jump_distance(struct sock_filter step, uint32_t left, uint32_t right) {
    // clang-format off
    switch (BPF_OP(step.code)) {
    case BPF_JEQ:  return left == right ? step.jt : step.jf;
    case BPF_JGT:  return left > right ? step.jt : step.jf;
    case BPF_JGE:  return left >= right ? step.jt : step.jf;
    case BPF_JSET: return left & right ? step.jt : step.jf;
    default:       return step.k;
    }
    // clang-format on
}

static uint32_t load(struct sock_filter step, const struct seccomp_data *call,
                     const uint32_t *scratch) {
    uint32_t word = step.k;
    if (BPF_MODE(step.code) == BPF_ABS && step.k <= sizeof *call - sizeof word)
        memcpy(&word, (const char *)call + step.k, sizeof word);
    else if (BPF_MODE(step.code) == BPF_MEM)
        word = scratch[step.k % BPF_MEMWORDS];
    else if (BPF_MODE(step.code) == BPF_LEN)
        word = sizeof *call;
    return word;
}

static uint32_t run_filter(const struct sock_fprog *program, const struct seccomp_data *call) {
    uint32_t accumulator = 0, index = 0, scratch[BPF_MEMWORDS] = {0};
    for (uint64_t at = 0; at < program->len; at++) {
        struct sock_filter step = program->filter[at];
        uint32_t operand = BPF_SRC(step.code) == BPF_X ? index : step.k;
        switch (BPF_CLASS(step.code)) {
        case BPF_LD:
            accumulator = load(step, call, scratch);
            break;
        case BPF_LDX:
            index = load(step, call, scratch);
            break;
        case BPF_ST:
        case BPF_STX:
            scratch[step.k % BPF_MEMWORDS] = BPF_CLASS(step.code) == BPF_ST ? accumulator : index;
            break;
        case BPF_ALU:
            accumulator = compute(BPF_OP(step.code), accumulator, operand);
            break;
        case BPF_JMP:
            at += jump_distance(step, accumulator, operand);
            break;
        case BPF_RET:
            return BPF_RVAL(step.code) == BPF_A ? accumulator : step.k;
        default: // a copy from one register to the other
            accumulator = index = BPF_MISCOP(step.code) == BPF_TAX ? accumulator : index;
        }
    }
    return SECCOMP_RET_KILL_PROCESS;
}

uint32_t filter_action(const struct sock_fprog *program, long number, const uint64_t arguments[6],
                       uint64_t pc) {
    struct seccomp_data call = {(int)number, OWN_AUDIT_ARCH, pc, {0}};
    memcpy(call.args, arguments, sizeof call.args);
    return run_filter(program, &call) & SECCOMP_RET_ACTION_FULL;
}
