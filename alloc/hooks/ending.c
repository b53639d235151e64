#include "alloc/hooks/ending.h"

#include "alloc/base/ledger_file_life.h"
#include "alloc/hooks/held_signals.h"
#include "alloc/hooks/other_threads.h"
#include "dump/base/count_of.h"
#include "dump/profile/heap_profile.h"
#include "dump/runtime/arch.h"
#include "dump/runtime/runtime.h"
#include "dump/runtime/sandbox.h"
#include "dump/runtime/signal_bits.h"
#include "dump/self/dump_thread.h"
#include "dump/self/own_profile.h"
#include "dump/self/thread_census.h"
#include "sampler/os/arch.h"
#include "sampler/os/pages.h"
#include "sampler/sampler.h"

#include <string.h>
#include <sys/syscall.h>

static bool wants_dump, is_process_1;
static atomic_bool is_settled;
static _Thread_local bool has_settled_it;
// Fatal signals that were sent before the ending was settled, and would have come first.
static _Atomic uint64_t overtaking_signals;

void ending_init(const struct settings *settings) {
    long pid = runtime_syscall(SYS_getpid);
    is_process_1 = pid == 1;
    wants_dump = (settings->at_exit || settings->peak) && sampler_is_running() &&
                 (!settings->exit_pid || settings->exit_pid == (uint64_t)pid);
    is_settled = has_settled_it = false;
    overtaking_signals = 0;
    own_profile_note_ending(NULL);
}

static uint64_t fault_signals(void) {
    return signal_bit(SIGSEGV) | signal_bit(SIGBUS) | signal_bit(SIGILL) | signal_bit(SIGFPE);
}

static uint64_t signals_that_kill(void) {
    static const int NOT_FATAL[] = {SIGCHLD, SIGCONT, SIGURG,  SIGWINCH, SIGTSTP,
                                    SIGTTIN, SIGTTOU, SIGSTOP, SIGKILL};
    if (is_process_1) // it ignores any signal that it has no handler for, but it can crash
        return fault_signals();
    uint64_t signals = ALL_SIGNALS;
    for (size_t i = 0; i < COUNT_OF(NOT_FATAL); i++)
        signals &= ~signal_bit(NOT_FATAL[i]);
    for (int number = SIGSYS + 1; number < SIGRTMIN; number++) // glibc keeps these for itself
        signals &= ~signal_bit(number);
    return signals;
}

uint64_t ending_fatal_signals(void) {
    static const int NEEDED_TO_DIE[] = {SYS_rt_sigaction, SYS_rt_sigreturn, SYS_rt_tgsigqueueinfo,
                                        SYS_getpid, SYS_gettid};
    for (size_t i = 0; wants_dump && i < COUNT_OF(NEEDED_TO_DIE); i++)
        if (!sandbox_allows(NEEDED_TO_DIE[i]))
            return 0;
    return wants_dump ? signals_that_kill() : 0;
}

void ending_yield(void) {
    if (is_settled && !has_settled_it && !dump_thread_is_out_of_reach())
        other_threads_wait_for_end();
}

// Makes the caller the one thread that goes on. Returns the mask that it had.
static uint64_t take_charge(void) {
    uint64_t mask = ALL_SIGNALS;
    runtime_syscall(SYS_rt_sigprocmask, SIG_SETMASK, &(uint64_t){ALL_SIGNALS}, &mask,
                    KERNEL_SIGSET_BYTES);
    if (!has_settled_it && atomic_exchange(&is_settled, true))
        other_threads_wait_for_end();
    has_settled_it = true;
    return mask;
}

// Returns false if a dump at exit was wanted and could not be written.
static bool write_last_dumps(const char *cause) {
    own_profile_note_ending(cause);
    return dump_thread_finish(wants_dump ? DUMP_FOR_EXIT : 0);
}

// Only the thread in charge calls it.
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

void ending_before_death(int number) {
    if (!dump_thread_is_out_of_reach()) {
        take_charge();
        other_threads_stop(held_signals_stack_flag());
        write_last_dumps(signal_name(number));
    }
    held_signals_restore_default(number);
}

// The dump takes time and memory, so the address of a fault may well be mapped by now.
static bool will_fault_again(int number, const siginfo_t *details, const ucontext_t *context) {
    uintptr_t address = (uintptr_t)details->si_addr;
    return number == SIGSEGV && details->si_code == SEGV_MAPERR &&
           arch_faulted_at(context, address) && !pages_readable(address, 1) && errno == EFAULT;
}

// The mask to return to may block the signal, as after sigsuspend, or let another in first.
static void admit_on_return(int number, ucontext_t *context) {
    context->uc_sigmask.__val[0] = ~signal_bit(number);
}

// A fault that will recur is left to, so that the kernel logs it. Any other signal is sent again
// with the same details, and arrives as the handler returns. Either way a core shows the
// instruction that the signal first arrived at.
void ending_die_of(int number, siginfo_t *details, void *context) {
    long pid = runtime_syscall(SYS_getpid), thread = runtime_syscall(SYS_gettid);
    bool is_fault = details->si_code > 0 && (signal_bit(number) & fault_signals());
    if (pid == 1 && !is_fault)
        return;
    if (!is_fault && number != SIGABRT && !dump_thread_is_out_of_reach())
        overtaking_signals |= signal_bit(number);
    ending_before_death(number);
    if (!will_fault_again(number, details, context) &&
        runtime_syscall(SYS_rt_tgsigqueueinfo, pid, thread, number, details) != 0)
        runtime_syscall(SYS_kill, pid, number);
    admit_on_return(number, context);
}

void ending_die_at_once(int number, void *context) {
    static const uint64_t NOTHING[6]; // also the kernel's struct sigaction for SIG_DFL
    long pid = arch_system_call(SYS_getpid, NOTHING),
         thread = arch_system_call(SYS_gettid, NOTHING);
    arch_system_call(SYS_rt_sigaction,
                     (const uint64_t[6]){number, (uintptr_t)NOTHING, 0, KERNEL_SIGSET_BYTES});
    arch_system_call(SYS_tgkill, (const uint64_t[6]){pid, thread, number});
    if (pid != 1)
        admit_on_return(number, context);
}

void ending_note_exit(void) {
    if (!dump_thread_is_out_of_reach())
        own_profile_note_ending(FACT_ENDING_EXIT);
}

bool ending_awaits_dump(void) {
    return !dump_thread_is_out_of_reach() && (wants_dump || dump_thread_close());
}

// Those that have been sent, that no thread has taken yet, and that we hold only for the dump.
static uint64_t pending_fatal_signals(void) {
    uint64_t pending = 0;
    runtime_syscall(SYS_rt_sigpending, &pending, KERNEL_SIGSET_BYTES);
    pending &= ending_fatal_signals() & ~signal_bit(held_signals_dump_signal());
    for (int number = 1; number < NSIG; number++)
        if ((pending & signal_bit(number)) && held_signals_is_programs(number))
            pending &= ~signal_bit(number);
    return pending;
}

static void die_of_first(uint64_t signals) {
    int number = __builtin_ctzll(signals) + 1;
    held_signals_restore_default(number);
    runtime_syscall(SYS_tgkill, runtime_syscall(SYS_getpid), runtime_syscall(SYS_gettid), number);
    runtime_syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &(uint64_t){signal_bit(number)}, NULL,
                    KERNEL_SIGSET_BYTES);
}

// The ledger file stays if the dump has failed, since it is then all that is left of the heap.
void ending_exit(int status) {
    ending_yield();
    if (!ending_awaits_dump()) {
        ledger_file_life_stop();
        return;
    }
    uint64_t mask = take_charge(), pending = pending_fatal_signals();
    uint64_t for_any_thread = pending & mask ? pending & census_signals_for_any_thread() : 0;
    other_threads_stop(held_signals_stack_flag());
    bool is_written = write_last_dumps(FACT_ENDING_EXIT);
    uint64_t fatal =
        overtaking_signals | (pending & ~mask) | (for_any_thread & other_threads_unblocked());
    if (fatal)
        die_of_first(fatal);
    if (is_written)
        ledger_file_life_stop();
    // Not through the sandbox's check: if this call kills, then so would the program's.
    arch_system_call(SYS_exit_group, (const uint64_t[6]){status});
}

bool ending_dump_and_go_on(void) {
    ending_yield();
    return write_last_dumps(FACT_ENDING_EXIT) && ledger_file_life_stop();
}
