#include "alloc/hooks/blocked_signals.h"

#include "alloc/base/first_thread.h"
#include "alloc/base/hook.h"
#include "dump/base/clock.h"
#include "dump/runtime/runtime.h"
#include "dump/runtime/signal_bits.h"
#include "dump/self/dump_thread.h"
#include "sampler/guard.h"
#include "sampler/unwind/rule_probe.h"

#include <sys/signalfd.h>
#include <sys/syscall.h>

// A set this large was not chosen by name. It is a full one, perhaps less the faults and a few
// more.
#define WHOLESALE_SIGNALS 24
#define POLL_NS (100 * NS_PER_MS)

static int dump_signal;
static atomic_bool is_held, is_named, is_collected, has_blocked_all, is_spared;
static atomic_bool thread_takes_signal;

// Whether the signal is ours, and may be pending because of a block that was not aimed at it.
static bool may_be_hidden(void) {
    return has_blocked_all && is_held && !is_named && !is_collected;
}

static void update_thread(void) {
    // Another thread may change its mind meanwhile, so look again after acting.
    for (bool takes; (takes = may_be_hidden()) != thread_takes_signal;) {
        if (dump_thread_is_out_of_reach())
            return;
        if (takes)
            dump_thread_ask(TAKE_SIGNAL);
        else
            dump_thread_withdraw(TAKE_SIGNAL);
        thread_takes_signal = takes;
    }
}

static bool has_dump_signal(uint64_t signals) {
    return signals & signal_bit(dump_signal);
}

static bool is_wholesale(uint64_t signals) {
    return has_dump_signal(signals) && __builtin_popcountll(signals) >= WHOLESALE_SIGNALS;
}

// `added` is what the call asked to have blocked, and `mask` is the result.
static void note_mask(uint64_t added, uint64_t mask) {
    if (is_wholesale(added))
        has_blocked_all = true;
    else if (has_dump_signal(added))
        is_named = true;
    // The kernel offers a signal to the first thread first. A vfork child's mask is its own.
    if (is_named && !has_dump_signal(mask) && first_thread_is_caller() &&
        !dump_thread_is_out_of_reach())
        is_named = false;
    update_thread();
}

static uint64_t own_mask(void) {
    int saved_errno = errno;
    uint64_t mask = 0;
    runtime_syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &mask, KERNEL_SIGSET_BYTES);
    errno = saved_errno;
    return mask;
}

static void note_inherited_mask(void) {
    uint64_t mask = own_mask();
    note_mask(mask, mask);
}

void blocked_signals_init(int number) {
    dump_signal = number;
    note_inherited_mask();
}

void blocked_signals_restart(bool was_first_thread) {
    thread_takes_signal = false;
    if (!was_first_thread)
        note_inherited_mask();
    update_thread();
}

void blocked_signals_note_handler(bool is_ours) {
    if (is_held == is_ours || dump_thread_is_out_of_reach())
        return;
    is_held = is_ours;
    update_thread();
}

void blocked_signals_spare_caller(void) {
    int saved_errno = errno;
    runtime_syscall(SYS_rt_sigprocmask, SIG_BLOCK, &(uint64_t){signal_bit(dump_signal)}, NULL,
                    KERNEL_SIGSET_BYTES);
    errno = saved_errno;
    has_blocked_all = is_spared = true;
    update_thread();
}

// The program may have claimed the signal since we began to wait for it. It then gets it back, with
// its sender, which the kernel allows if we address the process by our own thread id.
static void answer(siginfo_t *signal) {
    if (may_be_hidden())
        dump_thread_ask(DUMP_FOR_SIGNAL);
    else
        runtime_syscall(SYS_rt_sigqueueinfo, runtime_syscall(SYS_gettid), dump_signal, signal);
}

static bool is_hidden_from_caller(void) {
    return (is_spared || is_wholesale(own_mask())) && !dump_thread_is_out_of_reach();
}

void blocked_signals_poll(void) {
    static _Atomic uint64_t next_poll_ns;
    if (!may_be_hidden())
        return;
    uint64_t now_ns = clock_ns(CLOCK_MONOTONIC_COARSE);
    if (now_ns < next_poll_ns && next_poll_ns - now_ns <= POLL_NS) // a fake clock can go back
        return;
    next_poll_ns = now_ns + POLL_NS;
    int saved_errno = errno;
    siginfo_t signal;
    if (is_hidden_from_caller() &&
        runtime_syscall(SYS_rt_sigtimedwait, &(uint64_t){signal_bit(dump_signal)}, &signal,
                        &(struct timespec){0}, KERNEL_SIGSET_BYTES) == dump_signal)
        answer(&signal);
    errno = saved_errno;
}

typedef int mask_function(int how, const sigset_t *set, sigset_t *old);

static int change_mask(mask_function *next, int how, const sigset_t *set, sigset_t *old) {
    // Our own libunwind blocks signals twice for each rule, when we have blocked them already.
    if (rule_probe_is_calling())
        return 0;
    if (!set || !dump_signal || allocations_are_own())
        return next(how, set, old);
    uint64_t given = signal_bits(set);
    sigset_t before;
    int result = next(how, set, old ? old : &before);
    if (result != 0)
        return result;
    uint64_t was = signal_bits(old ? old : &before), added = how == SIG_UNBLOCK ? 0 : given;
    note_mask(added, how == SIG_SETMASK ? given : (was & ~given) | added);
    return 0;
}

HOOK(int, sigprocmask, (int how, const sigset_t *set, sigset_t *old)) {
    return change_mask(NEXT(sigprocmask), how, set, old);
}

HOOK(int, pthread_sigmask, (int how, const sigset_t *set, sigset_t *old)) {
    return change_mask(NEXT(pthread_sigmask), how, set, old);
}

// With the calls below a program takes signals for itself without setting a handler.
static void note_collected(const sigset_t *signals) {
    if (signals && has_dump_signal(signal_bits(signals)))
        is_collected = true;
    update_thread();
}

// Ours is never added to this, since the program would read it.
HOOK(int, signalfd, (int descriptor, const sigset_t *signals, int flags)) {
    note_collected(signals);
    return NEXT(signalfd)(descriptor, signals, flags);
}

static bool is_to_wait_for_ours_too(const sigset_t *signals) {
    note_collected(signals);
    return signals && may_be_hidden() && is_hidden_from_caller();
}

static int wait_for_ours_too(const sigset_t *signals, siginfo_t *result,
                             const struct timespec *timeout);

HOOK(int, sigtimedwait,
     (const sigset_t *signals, siginfo_t *signal, const struct timespec *timeout)) {
    return is_to_wait_for_ours_too(signals) ? wait_for_ours_too(signals, signal, timeout)
                                            : NEXT(sigtimedwait)(signals, signal, timeout);
}

HOOK(int, sigwaitinfo, (const sigset_t *signals, siginfo_t *signal)) {
    return is_to_wait_for_ours_too(signals) ? wait_for_ours_too(signals, signal, NULL)
                                            : NEXT(sigwaitinfo)(signals, signal);
}

HOOK(int, sigwait, (const sigset_t *signals, int *number)) {
    if (!is_to_wait_for_ours_too(signals))
        return NEXT(sigwait)(signals, number);
    int taken;
    do
        taken = wait_for_ours_too(signals, NULL, NULL);
    while (taken < 0 && errno == EINTR);
    if (taken < 0)
        return errno;
    *number = taken;
    return 0;
}

static struct timespec time_left(struct timespec timeout, uint64_t spent_ns) {
    struct timespec spent = ns_timespec(spent_ns);
    bool borrows = timeout.tv_nsec < spent.tv_nsec;
    timeout.tv_sec -= spent.tv_sec + borrows;
    timeout.tv_nsec += (borrows ? (long)NS_PER_SECOND : 0) - spent.tv_nsec;
    return timeout.tv_sec < 0 ? (struct timespec){0} : timeout;
}

// Like sigtimedwait. The dump signal is answered on the way, and the deadline stays where it was.
static int wait_for_ours_too(const sigset_t *signals, siginfo_t *result,
                             const struct timespec *timeout) {
    int saved_errno = errno;
    uint64_t start_ns = timeout ? clock_ns(CLOCK_MONOTONIC_COARSE) : 0;
    struct timespec left;
    for (const struct timespec *limit = timeout;;) {
        sigset_t awaited = *signals;
        if (may_be_hidden())
            sigaddset(&awaited, dump_signal);
        siginfo_t signal;
        int number = NEXT(sigtimedwait)(&awaited, &signal, limit);
        if (number != dump_signal) {
            if (number > 0 && result)
                *result = signal;
            return number;
        }
        answer(&signal);
        errno = saved_errno;
        if (timeout) {
            // The coarse clock is the one that can always be read. It may be a tick behind.
            enum { LONGEST_TICK_NS = 10 * NS_PER_MS };
            uint64_t spent_ns = clock_ns(CLOCK_MONOTONIC_COARSE) - start_ns;
            left = time_left(*timeout, spent_ns > LONGEST_TICK_NS ? spent_ns - LONGEST_TICK_NS : 0);
            limit = &left;
        }
    }
}
