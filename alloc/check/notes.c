// Notes what the scan at the end cannot find out by itself. Nothing here locks or changes errno,
// and only the constructor may allocate.
#include "alloc/check/notes.h"

#include "alloc/base/hook.h"
#include "alloc/base/start.h"
#include "alloc/check/program_symbols.h"
#include "alloc/hooks/held_signals.h"
#include "dump/base/golden_ratio.h"
#include "sampler/ledger/ledger.h"
#include "sampler/sampler.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <ucontext.h>

const bool is_under_check = true;
struct check_notes check_notes;

__attribute__((constructor)) static void publish_notes(void) {
    int saved_errno = errno;
    start_sampler_once();
    if (sampler_is_running())
        ledger_publish_address(LEDGER_ADDRESS_CHECK_NOTES, &check_notes);
    // LeakSanitizer too calls it before the program's constructors.
    const char *(*suppressions)(void) = program_function("__lsan_default_suppressions");
    if (suppressions)
        check_notes.default_suppressions = (uintptr_t)suppressions();
    errno = saved_errno;
}

// A process can have one tracer only, and `check` is that.
HOOK(long, ptrace, (int request, pid_t pid, void *address, void *data)) {
    long result = NEXT(ptrace)(request, pid, address, data);
    if ((request == PTRACE_TRACEME || request == PTRACE_ATTACH || request == PTRACE_SEIZE) &&
        result != 0 && errno == EPERM)
        SHARE(check_notes.was_refused_ptrace, true);
    return result;
}

static size_t slot_for(uintptr_t address, size_t slot_count) {
    return (address * GOLDEN_MULTIPLIER >> 32) % slot_count;
}

// A stack whose slot is taken by a later one is forgotten.
void note_made_stack(const stack_t *stack) {
    uint64_t start = (uintptr_t)stack->ss_sp;
    struct made_stack *slot = &check_notes.made_stacks[slot_for(start, MADE_STACK_SLOTS)];
    if (__atomic_exchange_n(&slot->start, UINT64_MAX, __ATOMIC_ACQUIRE) == UINT64_MAX)
        return; // another thread is writing it
    SHARE(slot->limit, start + stack->ss_size);
    SHARE(slot->start, start);
    SHARE(check_notes.has_made_stacks, true);
}

// C can pass on neither any number of arguments nor its caller's frame. So these hooks call
// before_NAME with the first argument and the place of the return address, and jump to what that
// returns.
#if defined(__x86_64__)
#define JUMP_THROUGH(name, last_steps)                                                            \
    __attribute__((naked, no_stack_protector)) void hook_##name(void);                            \
    DEFINE_HOOK(void, name, (void), LIBC_VERSIONS_OF_##name) {                                    \
        __asm__("push %rax; push %rdi; push %rsi; push %rdx; push %rcx; push %r8; push %r9\n"     \
                "lea 56(%rsp), %rsi; call before_" #name "; mov %rax, %r11\n"                     \
                "pop %r9; pop %r8; pop %rcx; pop %rdx; pop %rsi; pop %rdi; pop %rax\n" last_steps \
                "jmp *%r11");                                                                     \
    }
#define CLEAR_SCRATCH "xor %edx, %edx; xor %ecx, %ecx; xor %r8d, %r8d; xor %r9d, %r9d\n"
#else
// gcc has no naked functions here. The return address stays where it is stored, just below the
// caller's frame, since swapcontext uses no stack.
#define JUMP_THROUGH(name, last_steps)                                                      \
    HOOK_IN_ASSEMBLY(void, name, (void));                                                   \
    __asm__(".pushsection .text; .balign 4; .globl hook_" #name "\n"                        \
            ".type hook_" #name ", %function; hook_" #name ": hint 34\n" /* bti c */        \
            "stp x0, x1, [sp, -80]!; stp x2, x3, [sp, 16]; stp x4, x5, [sp, 32]\n"          \
            "stp x6, x7, [sp, 48]; str x30, [sp, 72]\n"                                     \
            "add x1, sp, 72; bl before_" #name "; mov x16, x0\n"                            \
            "ldr x30, [sp, 72]; ldp x6, x7, [sp, 48]\n"                                     \
            "ldp x4, x5, [sp, 32]; ldp x2, x3, [sp, 16]; ldp x0, x1, [sp], 80\n" last_steps \
            "br x16; .popsection\n" LIBC_VERSIONS_OF_##name);
#define CLEAR_SCRATCH "mov x18, xzr\n"
#endif

#define JUMPING_HOOK(name, last_steps)                                             \
    void *before_##name(const ucontext_t *context, const uint64_t *stack_pointer); \
    JUMP_THROUGH(name, last_steps)                                                 \
    __attribute__((used)) void *before_##name(                                     \
        const ucontext_t *context, __attribute__((unused)) const uint64_t *stack_pointer)

JUMPING_HOOK(makecontext, "") {
    note_made_stack(&context->uc_stack);
    return NEXT(makecontext);
}

// It would save those registers too, which mean nothing but may have stale pointers.
JUMPING_HOOK(swapcontext, CLEAR_SCRATCH) {
    struct departure *slot = &check_notes.departures[slot_for((uintptr_t)context, DEPARTURE_SLOTS)];
    SHARE(slot->stack_pointer, (uintptr_t)stack_pointer);
    SHARE(slot->return_address, *stack_pointer);
    return NEXT(swapcontext);
}
