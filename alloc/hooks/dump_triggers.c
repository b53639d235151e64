#include "alloc/hooks/dump_triggers.h"

#include "alloc/base/first_thread.h"
#include "alloc/hooks/blocked_signals.h"
#include "alloc/hooks/ending.h"
#include "alloc/hooks/exit_hooks.h"
#include "alloc/hooks/held_signals.h"
#include "dump/base/quiet_write.h"
#include "dump/runtime/reserve.h"
#include "dump/runtime/runtime.h"
#include "dump/runtime/sandbox.h"
#include "dump/runtime/signal_bits.h"
#include "dump/self/dump_thread.h"
#include "sampler/heap/events.h"
#include "sampler/heap/peak.h"
#include "sampler/sampler.h"

#include <sys/syscall.h>

static const struct settings *settings;
static atomic_long signalled_child; // that took the dump signal before its fork handlers had run

__attribute__((noinline)) static void answer_held_signal(int number, siginfo_t *details,
                                                         void *context) {
    int saved_errno = errno;
    if (number != settings->signal)
        ending_die_of(number, details, context);
    else if (dump_thread_is_out_of_reach())
        signalled_child = runtime_syscall(SYS_getpid);
    else
        dump_thread_ask(DUMP_FOR_SIGNAL);
    errno = saved_errno;
}

// Go without cgo has thread pointers of its own, and passes a fatal signal on to the handler that
// it found. No thread-local variable can be used there, not even errno. Nor is there a heap to
// dump.
static void on_held_signal(int number, siginfo_t *details, void *context) {
    if (arch_thread_is_libcs())
        answer_held_signal(number, details, context);
    else if (number != settings->signal)
        ending_die_at_once(number, context);
}

static void after_slow_path(void) {
    if (peak_take_growth())
        dump_thread_ask(DUMP_FOR_GROWTH);
    blocked_signals_poll();
}

static void hold_signals(void) {
    held_signals_want(signal_bit(settings->signal) | ending_fatal_signals());
}

void dump_triggers_start(const struct settings *given) {
    settings = given;
    runtime_align_clocks(clock_gettime);
    reserve_fit_to_limits();
    first_thread_watch();
    dump_thread_begin(settings, on_held_signal, sampler_owner());
    blocked_signals_init(settings->signal);
    ending_init(settings);
    exit_hooks_init();
    held_signals_init(settings->signal, on_held_signal, blocked_signals_note_handler);
    hold_signals();
    if (settings->signal && held_signals_is_programs(settings->signal))
        warn_user("the program already handles or ignores signal %d, so that will not dump; "
                  "pick another with HEAPTALLY_SIGNAL",
                  settings->signal);
    if (settings->growth_bytes)
        peak_watch_growth(settings->growth_bytes);
    sampler_call_after_slow_path(after_slow_path);
}

void dump_triggers_restart(void) {
    if (!settings)
        return;
    bool was_first_thread = first_thread_is_caller();
    first_thread_watch();
    ending_init(settings);
    if (sampler_is_running()) { // or else the dump thread stays out of reach
        dump_thread_begin(settings, on_held_signal, sampler_owner());
        blocked_signals_restart(was_first_thread);
    }
    held_signals_forget_other_threads();
    hold_signals();
    long child = atomic_exchange(&signalled_child, 0);
    if (child && child == runtime_syscall(SYS_getpid))
        dump_thread_ask(DUMP_FOR_SIGNAL);
}

bool dump_triggers_keep_thread_outside(void) {
    return settings && settings->thread_stands;
}

void dump_triggers_heed_filter(void) {
    if (!settings)
        return;
    // The filter is not yet in force, so our calls may still do what it forbids.
    uint64_t signals = signal_bit(settings->signal) | ending_fatal_signals();
    bool handlers_can_return = sandbox_allows(SYS_rt_sigreturn);
    unsigned bound = sandbox_overlook_newest();
    held_signals_want(signals);
    if (!handlers_can_return && settings->signal && !held_signals_is_programs(settings->signal))
        blocked_signals_spare_caller();
    sandbox_inherit(bound);
}
