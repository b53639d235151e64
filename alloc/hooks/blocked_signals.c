// Only the first thread's mask is followed: as long as that lets the signal in, it arrives.
#include "alloc/hooks/blocked_signals.h"

#include "alloc/base/first_thread.h"
#include "alloc/base/next_function.h"
#include "alloc/base/shim.h"
#include "dump/runtime/runtime.h"
#include "dump/runtime/signal_bits.h"
#include "dump/self/dump_thread.h"

#include <errno.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>

// A set this large was not chosen by name. It is a full one, perhaps less the faults and a few
// more.
#define WHOLESALE_SIGNALS 24

// Shells, unwinders and thread pools block everything for a moment, again and again, and a thread
// for each moment would slow them. So a caller that has undone its block this often is believed to
// do so always.
#define MOMENTS_TO_BELIEVE 3
#define KNOWN_CALLERS 64

static uint64_t dump_signal; // as a set
static atomic_bool is_held, is_named, is_collected;
static atomic_bool blocks_all, has_ever_blocked_all, thread_stands;

// Only the first thread uses these.
static struct caller {
    const void *address;
    unsigned moments;
} callers[KNOWN_CALLERS], *blocker;

static void update_thread(void) {
    // Another thread may change its mind meanwhile, so look again after acting.
    for (bool is_needed;
         (is_needed = blocks_all && is_held && !is_named && !is_collected) != thread_stands;) {
        if (dump_thread_is_out_of_reach())
            return;
        if (is_needed)
            dump_thread_ask(STAND_FOR_SIGNAL);
        else
            dump_thread_withdraw(STAND_FOR_SIGNAL);
        thread_stands = is_needed;
    }
}

static bool is_wholesale(uint64_t signals) {
    return (signals & dump_signal) && __builtin_popcountll(signals) >= WHOLESALE_SIGNALS;
}

// Returns NULL if there is no room for another.
static struct caller *find_caller(const void *address) {
    for (struct caller *each = callers; each < callers + KNOWN_CALLERS; each++)
        if (!each->address || each->address == address) {
            each->address = address;
            return each;
        }
    return NULL;
}

// `added` is what the call asked to have blocked, and `mask` is the result.
static void note_first_threads_mask(uint64_t added, uint64_t mask, const void *address) {
    if (blocks_all && !is_wholesale(mask)) {
        if (dump_thread_is_out_of_reach())
            return; // a vfork child's mask is its own
        if (blocker)
            blocker->moments++;
        blocks_all = false;
    } else if (!blocks_all && is_wholesale(added)) {
        blocker = find_caller(address);
        blocks_all =
            !(blocker && blocker->moments >= MOMENTS_TO_BELIEVE) && !dump_thread_is_out_of_reach();
    }
    if (is_named && !(mask & dump_signal) && !dump_thread_is_out_of_reach())
        is_named = false;
}

static void note_mask(uint64_t added, uint64_t mask, const void *address) {
    if (is_wholesale(added))
        has_ever_blocked_all = true;
    else if (added & dump_signal)
        is_named = true;
    if (first_thread_is_caller())
        note_first_threads_mask(added, mask, address);
    update_thread();
}

static void note_inherited_mask(void) {
    int saved_errno = errno;
    uint64_t mask = 0;
    runtime_syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &mask, KERNEL_SIGSET_BYTES);
    errno = saved_errno;
    blocks_all = is_wholesale(mask);
    blocker = NULL;
    has_ever_blocked_all |= blocks_all;
    is_named |= (mask & dump_signal) && !blocks_all;
}

void blocked_signals_init(int number) {
    dump_signal = signal_bit(number);
    note_inherited_mask();
}

void blocked_signals_restart(bool was_first_thread) {
    thread_stands = false;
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

// Any of the remaining threads may have inherited a full mask.
void blocked_signals_note_first_thread_end(void) {
    blocks_all = has_ever_blocked_all;
    update_thread();
}

void blocked_signals_spare_caller(void) {
    int saved_errno = errno;
    runtime_syscall(SYS_rt_sigprocmask, SIG_BLOCK, &dump_signal, NULL, KERNEL_SIGSET_BYTES);
    errno = saved_errno;
    blocks_all = true;
    update_thread();
}

typedef int mask_function(int how, const sigset_t *set, sigset_t *old);

static int change_mask(mask_function *next, int how, const sigset_t *set, sigset_t *old,
                       const void *address) {
    // Inside the sampler, the caller is our own libunwind.
    if (!set || !dump_signal || guard_is_inside() || allocations_are_own())
        return next(how, set, old);
    uint64_t given = signal_bits(set);
    sigset_t before;
    int result = next(how, set, old ? old : &before);
    if (result != 0)
        return result;
    uint64_t was = signal_bits(old ? old : &before), added = how == SIG_UNBLOCK ? 0 : given;
    note_mask(added, how == SIG_SETMASK ? given : (was & ~given) | added, address);
    return 0;
}

DECLARE_NEXT(sigprocmask);
EXPORTED int sigprocmask(int how, const sigset_t *set, sigset_t *old) {
    return change_mask(NEXT(sigprocmask), how, set, old, __builtin_return_address(0));
}

DECLARE_NEXT(pthread_sigmask);
EXPORTED int pthread_sigmask(int how, const sigset_t *set, sigset_t *old) {
    return change_mask(NEXT(pthread_sigmask), how, set, old, __builtin_return_address(0));
}

// Only the kernel reads such a set, and answers a null pointer with an error.
static void note_collected(const sigset_t *volatile signals) {
    if (signals && (signal_bits(signals) & dump_signal))
        is_collected = true;
    update_thread();
}

// With these a host takes a signal for itself without setting a handler.
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declarators and lists
#define COLLECTS_SIGNALS(name, parameters, arguments) \
    DECLARE_NEXT(name);                               \
    EXPORTED int name parameters {                    \
        note_collected(signals);                      \
        return NEXT(name) arguments;                  \
    }
// NOLINTEND(bugprone-macro-parentheses)
// clang-format off
COLLECTS_SIGNALS(sigwait, (const sigset_t *signals, int *number), (signals, number))
COLLECTS_SIGNALS(sigwaitinfo, (const sigset_t *signals, siginfo_t *signal), (signals, signal))
COLLECTS_SIGNALS(sigtimedwait,
                 (const sigset_t *signals, siginfo_t *signal, const struct timespec *timeout),
                 (signals, signal, timeout))
COLLECTS_SIGNALS(signalfd, (int descriptor, const sigset_t *signals, int flags),
                 (descriptor, signals, flags))
// clang-format on
