#include "alloc/hooks/held_signals.h"

#include "alloc/base/hook.h"
#include "dump/runtime/runtime.h"
#include "dump/runtime/sandbox.h"
#include "dump/runtime/signal_bits.h"
#include "dump/self/dump_thread.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

// A signal stack must take the kernel's frame and this much more, for our handler to run on it.
#define HANDLER_STACK_BYTES 4096
// The kernel's figure counts registers that few programs may use, so the traditional size does too.
#ifdef __x86_64__
#define USUAL_SIGNAL_STACK_BYTES 8192
#else
#define USUAL_SIGNAL_STACK_BYTES 16384
#endif

// What the program believes that it has set, for as long as the kernel has a handler of ours
// instead.
static struct shown_action {
    _Atomic sighandler_t handler;
    int flags;
    uint64_t mask;
} shown[NSIG];

static _Atomic uint64_t wanted;
static signal_handler *own_handler;
static int dump_signal;
static void (*report_change)(bool is_held);

static size_t enough_stack_bytes;
static atomic_int small_stack_count;
static _Thread_local bool has_small_stack;

static void on_one_shot_signal(int number, siginfo_t *details, void *context);
static int change_action(int number, const struct sigaction *action, struct sigaction *old);
static void note_stack_if_known(void);

HOOK_ANY_VERSION(int, sigaction,
                 (int number, const struct sigaction *action, struct sigaction *old)) {
    return change_action(number, action, old);
}

// Often only the kernel keeps this stack's address, and a scan would call it lost.
static _Thread_local void *volatile signal_stack;

HOOK(int, sigaltstack, (const stack_t *stack, stack_t *old)) {
    int result = NEXT(sigaltstack)(stack, old);
    if (result != 0 || !stack)
        return result;
    signal_stack = stack->ss_flags & SS_DISABLE ? NULL : stack->ss_sp;
    if (signal_stack && note_made_stack)
        note_made_stack(stack);
    note_stack_if_known();
    return result;
}

static bool is_wanted(int number) {
    return wanted & signal_bit(number);
}

static bool is_stand_in(const struct sigaction *action) {
    return own_handler &&
           (action->sa_sigaction == own_handler || action->sa_sigaction == on_one_shot_signal);
}

// Go needs SA_ONSTACK, since a goroutine's stack has no room for a signal frame.
int held_signals_stack_flag(void) {
    return small_stack_count ? 0 : SA_ONSTACK;
}

static struct sigaction holding_action(void) {
    return (struct sigaction){
        .sa_sigaction = own_handler,
        .sa_mask = signal_set(ALL_SIGNALS),
        .sa_flags = SA_SIGINFO | SA_RESTART | held_signals_stack_flag(),
    };
}

// Returns what to give the kernel for the program's action. The kernel would replace a one-shot
// handler with the true default action, so that handler is called through one of ours.
static struct sigaction stand_in_for(int number, struct sigaction action) {
    bool is_one_shot = (action.sa_flags & SA_RESETHAND) && action.sa_handler != SIG_IGN;
    if (!is_wanted(number) || is_stand_in(&action) ||
        (action.sa_handler != SIG_DFL && !is_one_shot))
        return action;
    // A vfork child has its own actions, but its parent's `shown`.
    if (dump_thread_is_out_of_reach())
        return action.sa_handler == SIG_DFL ? holding_action() : action;
    shown[number].handler = action.sa_handler;
    shown[number].flags = action.sa_flags;
    shown[number].mask = signal_bits(&action.sa_mask);
    if (action.sa_handler == SIG_DFL)
        return holding_action();
    action.sa_sigaction = on_one_shot_signal;
    action.sa_flags |= SA_SIGINFO;
    return action;
}

static void disguise(struct sigaction *action, const struct shown_action *as) {
    if (!is_stand_in(action))
        return;
    action->sa_handler = action->sa_sigaction == own_handler ? SIG_DFL : as->handler;
    action->sa_flags = as->flags;
    action->sa_mask = signal_set(as->mask);
}

static int change_action(int number, const struct sigaction *action, struct sigaction *old) {
    if (!signal_bit(number))
        return NEXT(sigaction)(number, action, old);
    const struct shown_action before = shown[number];
    struct sigaction given;
    if (action)
        given = stand_in_for(number, *action);
    if (NEXT(sigaction)(number, action ? &given : NULL, old) != 0)
        return -1;
    if (old)
        disguise(old, &before);
    if (action && number == dump_signal)
        report_change(given.sa_sigaction == own_handler);
    return 0;
}

// Brings the kernel's action into line with what we want now.
static void review(int number) {
    struct sigaction now;
    if (!sandbox_allows(SYS_rt_sigaction) || NEXT(sigaction)(number, NULL, &now) != 0)
        return;
    struct sigaction programs = now;
    disguise(&programs, &shown[number]);
    if (is_stand_in(&now) || stand_in_for(number, programs).sa_handler != now.sa_handler)
        change_action(number, &programs, NULL);
    else if (number == dump_signal)
        report_change(false);
}

static void review_each(uint64_t signals) {
    for (int number = 1; number < NSIG; number++)
        if (signals & signal_bit(number))
            review(number);
}

// Apart from its caller, so that the program's handler is reached by a jump and finds the usual
// stack.
__attribute__((noinline)) static signal_handler *spend_one_shot(int number) {
    int saved_errno = errno;
    struct sigaction spent = {.sa_handler = shown[number].handler};
    if (sandbox_allows(SYS_rt_sigaction))
        change_action(number,
                      &(struct sigaction){.sa_handler = SIG_DFL,
                                          .sa_flags = shown[number].flags,
                                          .sa_mask = signal_set(shown[number].mask)},
                      NULL);
    errno = saved_errno;
    return spent.sa_handler == SIG_DFL ? own_handler : spent.sa_sigaction;
}

static void on_one_shot_signal(int number, siginfo_t *details, void *context) {
    spend_one_shot(number)(number, details, context);
}

static void note_stack_if_known(void) {
    stack_t stack;
    if (NEXT(sigaltstack)(NULL, &stack) != 0)
        return;
    bool is_too_small = !(stack.ss_flags & SS_DISABLE) && stack.ss_size < enough_stack_bytes;
    if (is_too_small == has_small_stack)
        return;
    has_small_stack = is_too_small;
    if (is_too_small ? small_stack_count++ == 0 : --small_stack_count == 0)
        review_each(wanted);
}

void held_signals_init(int dump_number, signal_handler *handler,
                       void (*on_dump_signal_change)(bool is_held)) {
    report_change = on_dump_signal_change;
    own_handler = handler;
    dump_signal = dump_number;
    size_t needed = sysconf(_SC_MINSIGSTKSZ) + HANDLER_STACK_BYTES;
    enough_stack_bytes = needed < USUAL_SIGNAL_STACK_BYTES ? needed : USUAL_SIGNAL_STACK_BYTES;
    note_stack_if_known();
}

void held_signals_want(uint64_t signals) {
    review_each(atomic_exchange(&wanted, signals) ^ signals);
}

uint64_t held_signals_wanted(void) {
    return wanted;
}

int held_signals_dump_signal(void) {
    return dump_signal;
}

bool held_signals_is_programs(int number) {
    struct sigaction action;
    return change_action(number, NULL, &action) == 0 && action.sa_handler != SIG_DFL;
}

void held_signals_restore_default(int number) {
    static const uint64_t DEFAULT_ACTION[4]; // the kernel's struct sigaction
    runtime_syscall(SYS_rt_sigaction, number, DEFAULT_ACTION, NULL, KERNEL_SIGSET_BYTES);
}

void held_signals_forget_other_threads(void) {
    if (atomic_exchange(&small_stack_count, has_small_stack) && !has_small_stack)
        review_each(wanted);
}

// The C library's older calls do not come through the hook on sigaction. Setting SIG_DFL with them
// would leave a moment in which the dump signal kills, so that goes through ours first.
static sighandler_t set_handler(sighandler_t (*set_next)(int, sighandler_t), int number,
                                sighandler_t handler) {
    struct sigaction old;
    if (!signal_bit(number) || (!is_wanted(number) && !shown[number].handler))
        return set_next(number, handler);
    if (handler == SIG_DFL) {
        const struct sigaction action = {.sa_handler = SIG_DFL, .sa_flags = SA_RESTART};
        return change_action(number, &action, &old) == 0 ? old.sa_handler : SIG_ERR;
    }
    old.sa_handler = set_next(number, handler);
    disguise(&old, &shown[number]);
    if (old.sa_handler != SIG_ERR)
        review(number);
    return old.sa_handler;
}

#define SETS_HANDLER(name)                                         \
    HOOK(sighandler_t, name, (int number, sighandler_t handler)) { \
        return set_handler(NEXT(name), number, handler);           \
    }
SETS_HANDLER(signal)
SETS_HANDLER(bsd_signal)
SETS_HANDLER(ssignal)
SETS_HANDLER(sysv_signal)
SETS_HANDLER(__sysv_signal)

// This one also unblocks the signal, and returns SIG_HOLD if it was blocked.
HOOK(sighandler_t, sigset, (int number, sighandler_t handler)) {
    sighandler_t old = set_handler(NEXT(sigset), number, handler);
    if (handler != SIG_DFL || old == SIG_ERR || !is_wanted(number))
        return old;
    sigset_t one = signal_set(signal_bit(number)), blocked;
    sigprocmask(SIG_UNBLOCK, &one, &blocked);
    return sigismember(&blocked, number) ? SIG_HOLD : old;
}
