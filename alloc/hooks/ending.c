#include "alloc/hooks/ending.h"

#include "alloc/base/ledger_file_life.h"
#include "alloc/base/next_function.h"
#include "alloc/base/own_work.h"
#include "alloc/base/shim.h"
#include "alloc/hooks/held_signals.h"
#include "alloc/jemalloc/handle.h"
#include "alloc/jemalloc/statistics.h"
#include "dump/base/go_runtime.h"
#include "dump/profile/heap_profile.h"
#include "dump/runtime/runtime.h"
#include "dump/runtime/sandbox.h"
#include "dump/runtime/signal_bits.h"
#include "dump/self/dump_thread.h"
#include "dump/self/own_profile.h"
#include "sampler/capture.h"
#include "sampler/ledger/ledger.h"
#include "sampler/os/loaded_symbols.h"
#include "sampler/os/pages.h"

#include <linux/futex.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

// After the dump, a fatal signal needs only the processor. But another thread may have set a
// handler for it meanwhile, so nobody waits for it longer than this.
#define DEATH_WAIT_SECONDS 5

// glibc's side of a C++ thread_local destructor.
int __cxa_thread_atexit_impl(void (*destroy)(void *), void *object, void *module);
extern void *__dso_handle;

static const struct settings *settings;
static bool wants_dump, is_forked_child, is_process_1;
static atomic_int fatal_signal; // the first to arrive

static void decide_for_process(void) {
    long pid = runtime_syscall(SYS_getpid);
    is_process_1 = pid == 1;
    wants_dump = (settings->at_exit || settings->peak) && sampler_is_running() &&
                 (!settings->exit_pid || settings->exit_pid == (uint64_t)pid);
}

void ending_restart(void) {
    is_forked_child = true;
    fatal_signal = 0;
    own_profile_note_ending(NULL);
    decide_for_process();
}

static void write_last_dumps(const char *cause) {
    own_profile_note_ending(cause);
    dump_thread_finish(wants_dump ? DUMP_FOR_EXIT : 0);
}

// Without us the program would be dead by now, so it must not get to end in another way.
void ending_yield_to_fatal_signal(void) {
    int number = fatal_signal;
    if (!number || dump_thread_is_out_of_reach())
        return;
    dump_thread_finish(wants_dump ? DUMP_FOR_EXIT : 0);
    int saved_errno = errno;
    runtime_syscall(SYS_futex, &fatal_signal, FUTEX_WAIT_PRIVATE, number,
                    &(struct timespec){.tv_sec = DEATH_WAIT_SECONDS});
    errno = saved_errno;
}

static uint64_t fault_signals(void) {
    return signal_bit(SIGSEGV) | signal_bit(SIGBUS) | signal_bit(SIGILL) | signal_bit(SIGFPE);
}

uint64_t ending_fatal_signals(void) {
    static const int NEEDED_TO_DIE[] = {SYS_rt_sigaction, SYS_rt_sigreturn, SYS_rt_tgsigqueueinfo,
                                        SYS_getpid, SYS_gettid};
    static const int NOT_FATAL[] = {SIGCHLD, SIGCONT, SIGURG,  SIGWINCH, SIGTSTP,
                                    SIGTTIN, SIGTTOU, SIGSTOP, SIGKILL};
    if (!wants_dump)
        return 0;
    for (size_t i = 0; i < COUNT_OF(NEEDED_TO_DIE); i++)
        if (!sandbox_allows(NEEDED_TO_DIE[i]))
            return 0;
    if (is_process_1) // it ignores any signal that it has no handler for, but it can crash
        return fault_signals();
    uint64_t signals = ALL_SIGNALS;
    for (size_t i = 0; i < COUNT_OF(NOT_FATAL); i++)
        signals &= ~signal_bit(NOT_FATAL[i]);
    for (int number = SIGSYS + 1; number < SIGRTMIN; number++) // glibc keeps these for itself
        signals &= ~signal_bit(number);
    return signals;
}

// Only the thread that takes the first fatal signal calls it.
static const char *signal_name(int number) {
    static char name[sizeof "SIGRTMIN+99"];
    const char *letters = sigabbrev_np(number);
    char *end = stpcpy(stpcpy(name, "SIG"), letters ? letters : "RTMIN+");
    if (!letters) {
        int offset = number - SIGRTMIN;
        if (offset >= 10)
            *end++ = (char)('0' + offset / 10);
        *end++ = (char)('0' + offset % 10);
        *end = '\0';
    }
    return name;
}

static void dump_before_death(int number) {
    if (dump_thread_is_out_of_reach())
        return;
    if (atomic_compare_exchange_strong(&fatal_signal, &(int){0}, number))
        write_last_dumps(signal_name(number));
    else
        ending_yield_to_fatal_signal();
}

// The dump takes time and memory, so the address of a fault may well be mapped by now.
static bool will_fault_again(int number, const siginfo_t *details, const ucontext_t *context) {
    uintptr_t address = (uintptr_t)details->si_addr;
    return number == SIGSEGV && details->si_code == SEGV_MAPERR &&
           arch_faulted_at(context, address) && !pages_readable(address, 1) && errno == EFAULT;
}

// A fault that will recur is left to, so that the kernel logs it. Any other signal is sent again
// with the same details, and arrives as the handler returns. Either way a core shows the
// instruction that the signal first arrived at.
void ending_die_of(int number, siginfo_t *details, void *context) {
    long pid = runtime_syscall(SYS_getpid), thread = runtime_syscall(SYS_gettid);
    bool is_fault = details->si_code > 0 && (signal_bit(number) & fault_signals());
    if (pid == 1 && !is_fault)
        return;
    dump_before_death(number);
    held_signals_restore_default(number);
    if (!will_fault_again(number, details, context) &&
        runtime_syscall(SYS_rt_tgsigqueueinfo, pid, thread, number, details) != 0)
        runtime_syscall(SYS_kill, pid, number);
    // The mask to return to may block it, as after sigsuspend, or let another signal in first.
    ((ucontext_t *)context)->uc_sigmask.__val[0] = ~signal_bit(number);
}

static void end_normally(void) {
    write_last_dumps(FACT_ENDING_EXIT);
    ending_yield_to_fatal_signal();
    ledger_file_life_stop();
}

// The dump thread cannot call mallctl, but this one can, unless a signal handler has called exit
// while the thread held a lock of jemalloc's.
static void leave_counters_for_dump(const struct registers *caller) {
    struct jemalloc_counters counters;
    int state = own_work_begin();
    if (!sampler_is_interrupted(caller) && jemalloc_ask_counters(&counters))
        own_profile_leave_counters(&counters);
    own_work_end(state);
}

static void after_exit_handlers(int status, void *unused) {
    (void)status, (void)unused;
    if (wants_dump)
        if (ledger && !(SHARED(ledger->flags) & LEDGER_COARSE_CLOCK)) // the fine one may be fatal
            runtime_align_clocks(clock_gettime);
    if (wants_dump && !jemalloc_handle.layout)
        leave_counters_for_dump(CALLER_REGISTERS());
    end_normally();
}

static void note_exit_begins(void *unused) {
    (void)unused;
    if (settings && !dump_thread_is_out_of_reach())
        own_profile_note_ending(FACT_ENDING_EXIT);
}

void ending_init(const struct settings *given) {
    settings = given;
    decide_for_process();
    if (definition_in(_r_debug.r_map, GO_RUNTIME_SYMBOL).module)
        ledger_set_flag(LEDGER_MAY_EXIT_UNSEEN);
    // A return from main does not pass the hook on exit, but this runs before the exit handlers.
    __cxa_thread_atexit_impl(note_exit_begins, NULL, &__dso_handle);
    // Unlike a destructor, this runs after those of every library.
    on_exit(after_exit_handlers, NULL);
    at_quick_exit(end_normally);
}

// The hooks on exit and abort are declared as if they returned. They then end in a jump, and leave
// no frame of ours in a backtrace or a core.
EXPORTED void hook_exit(int status) __asm__("exit");
EXPORTED void hook_abort(void) __asm__("abort");

DECLARE_NEXT(exit);
void hook_exit(int status) {
    note_exit_begins(NULL);
    ((void (*)(int))next_function_find(&next_exit))(status);
}

// In a forked child, _exit is the usual way not to do again what the parent does at its exit.
static bool dumps_without_exit_handlers(void) {
    return wants_dump && !is_forked_child && !dump_thread_is_out_of_reach();
}

void ending_before_immediate_exit(void) {
    if (dumps_without_exit_handlers())
        write_last_dumps(FACT_ENDING_EXIT);
    ending_yield_to_fatal_signal();
    ledger_file_life_stop();
}

DECLARE_NEXT(_exit);
EXPORTED void _exit(int status) {
    ending_before_immediate_exit();
    NEXT(_exit)(status);
    __builtin_unreachable();
}

EXPORTED void _Exit(int status) __attribute__((alias("_exit")));

// The caller's process ends in there, unless the call fails.
DECLARE_NEXT(daemon);
EXPORTED int daemon(int keeps_directory, int keeps_files) {
    if (dumps_without_exit_handlers())
        write_last_dumps(FACT_ENDING_EXIT);
    bool had_file = ledger_file_life_stop();
    int result = NEXT(daemon)(keeps_directory, keeps_files);
    own_profile_note_ending(NULL);
    dump_thread_withdraw(REQUESTS_CLOSED);
    if (had_file)
        ledger_file_life_resume();
    return result;
}

// If the host's handler returns, the C library sets the default action without our knowing, and
// raises the signal again. So the first half of its work is done here.
__attribute__((noinline)) static void abort_through_hosts_handler(void) {
    sigset_t only_abort = signal_set(signal_bit(SIGABRT));
    pthread_sigmask(SIG_UNBLOCK, &only_abort, NULL);
    raise(SIGABRT);
    dump_before_death(SIGABRT);
    held_signals_restore_default(SIGABRT);
}

DECLARE_NEXT(abort);
void hook_abort(void) {
    if ((held_signals_wanted() & signal_bit(SIGABRT)) && held_signals_is_hosts(SIGABRT))
        abort_through_hosts_handler();
    ((void (*)(void))next_function_find(&next_abort))();
}
