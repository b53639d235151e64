// The thread shares the program's descriptors, so that it keeps no pipe or socket open. It has each
// dump written by a second thread, the writer, which has a descriptor table of its own. A dump thus
// cannot take a number that the program expects, or write to a file that the program has put under
// it.
#include "dump/self/dump_thread.h"

#include "dump/base/clock.h"
#include "dump/base/quiet_write.h"
#include "dump/runtime/raw_thread.h"
#include "dump/runtime/signal_bits.h"
#include "dump/self/dump_work.h"
#include "dump/self/own_profile.h"
#include "dump/self/thread_census.h"

#include <errno.h>
#include <limits.h>
#include <linux/capability.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/single_threaded.h>
#include <sys/syscall.h>
#include <unistd.h>

// A waiting thread looks around this often: a sandboxed program may be unable to wake it, or be
// gone.
#define LONGEST_SLEEP_NS NS_PER_SECOND
// The program ends without its dump when that has had no processor time for 5 s, as on a dead disk.
#define STALL_CHECK_NS (100 * NS_PER_MS)
#define MOST_STALLED_CHECKS 50

static void serve_requests(void);
static void write_apart(void);

static const struct settings *settings;
static const void *own_handler;
static const pid_t *sampler_owner;
static pid_t
    owner; // it differs from the sampler's in a child, until that has called dump_thread_begin
static struct requests requests;
static struct raw_thread server = {.name = "heaptally", .run = serve_requests};
static struct raw_thread writer = {.name = "heaptally dump", .run = write_apart};

// From the server to the writer.
static unsigned dumps_in_hand;
static bool is_time_for_work;

// Returns false if the wait was refused.
static bool await_change(unsigned seen, uint64_t timeout_ns) {
    struct timespec timeout = ns_timespec(timeout_ns);
    return syscall(SYS_futex, &requests.state, FUTEX_WAIT_PRIVATE, seen, &timeout) == 0 ||
           errno == EAGAIN || errno == EINTR || errno == ETIMEDOUT;
}

static void announce_change(void) {
    syscall(SYS_futex, &requests.state, FUTEX_WAKE_PRIVATE, INT_MAX);
}

static void write_apart(void) {
    census_own_thread_begins();
    if (syscall(SYS_close_range, STDERR_FILENO + 1, ~0U, CLOSE_RANGE_UNSHARE) != 0)
        syscall(SYS_unshare, CLONE_FILES);
    dump_work_do(dumps_in_hand, is_time_for_work);
    census_own_thread_ends();
}

static void have_work_done(void) {
    dumps_in_hand = requests_take(&requests);
    is_time_for_work = (requests.state & (KEEP_RUNNING | REQUESTS_CLOSED)) == KEEP_RUNNING &&
                       clock_ns(TIMER_CLOCK) >= dump_work_next_ns();
    if (dumps_in_hand || is_time_for_work) {
        if (raw_thread_start(&writer) == 0)
            raw_thread_join(&writer);
        else
            dump_work_do(dumps_in_hand, is_time_for_work);
        raw_thread_wipe_stack(&writer);
    }
    requests_done(&requests);
}

static bool handler_is_ours(void) {
    const void *action[4]; // the kernel's struct sigaction, which starts with the handler
    return syscall(SYS_rt_sigaction, settings->signal, NULL, action, KERNEL_SIGSET_BYTES) == 0 &&
           action[0] == own_handler;
}

// The thread never unblocks a signal, so no handler of the program's can run on it. Returns false
// if the wait was refused.
static bool await_signal(uint64_t timeout_ns) {
    uint64_t awaited = signal_bit(settings->signal);
    struct timespec timeout = ns_timespec(timeout_ns);
    siginfo_t signal;
    if (syscall(SYS_rt_sigtimedwait, &awaited, &signal, &timeout, KERNEL_SIGSET_BYTES) < 0)
        return errno == EAGAIN || errno == EINTR;
    if (signal.si_code == SI_TKILL && signal.si_pid == owner)
        return true; // only a wake-up
    if (!handler_is_ours())
        requests_withdraw(&requests, TAKE_SIGNAL);
    if (requests.state & TAKE_SIGNAL)
        requests_add(&requests, DUMP_FOR_SIGNAL);
    else // Under our own thread id the kernel lets us send it on, sender and all, to the process.
        syscall(SYS_rt_sigqueueinfo, server.id, settings->signal, &signal);
    return true;
}

static uint64_t permitted_capabilities(pid_t thread) {
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, thread};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
    if (syscall(SYS_capget, &header, sets) != 0)
        return thread ? UINT64_MAX : 0;
    return (uint64_t)sets[1].permitted << 32 | sets[0].permitted;
}

// The hooks end this thread before the program gives anything up. But they cannot see a raw system
// call, such as Go's setuid.
static bool has_more_rights_than_program(void) {
    if (!(permitted_capabilities(0) & ~permitted_capabilities(owner)))
        return false;
    warn_user("the program dropped its privileges without the C library, so our thread has ended; "
              "`heaptally dump %d` needs none",
              owner);
    return true;
}

// Returns false if the thread cannot go on waiting.
static bool stand_by(void) {
    unsigned state = requests.state;
    uint64_t now_ns = clock_ns(TIMER_CLOCK), next_ns = dump_work_next_ns();
    if ((state & ANY_DUMP) || !requests_need_thread(state) || next_ns <= now_ns)
        return true;
    census_end_deserted_process();
    uint64_t timeout_ns = next_ns - now_ns < LONGEST_SLEEP_NS ? next_ns - now_ns : LONGEST_SLEEP_NS;
    if (!(state & TAKE_SIGNAL))
        return await_change(state, timeout_ns);
    if (requests_await_signal(&requests, state) && !await_signal(timeout_ns))
        requests_withdraw(&requests, TAKE_SIGNAL);
    return true;
}

static void serve_requests(void) {
    census_own_thread_begins();
    for (unsigned heeded = ANY_DUMP | KEEP_RUNNING;;) {
        if ((requests.state & heeded & KEEP_RUNNING) && has_more_rights_than_program())
            requests_withdraw(&requests, KEEP_RUNNING | ANY_DUMP);
        have_work_done();
        bool has_retired = requests_retire(&requests, heeded);
        announce_change();
        if (has_retired)
            break;
        if (!stand_by())
            heeded = ANY_DUMP;
    }
    census_own_thread_ends();
}

static void serve_in_callers_thread(void) {
    do {
        dump_work_do(requests_take(&requests), false);
        requests_done(&requests);
    } while (!requests_retire(&requests, ANY_DUMP));
}

// A seccomp filter that was inherited over exec cannot be read, and may kill for a new thread. That
// is ruled out only if the program has started one itself, or the user has asked for one.
static bool may_start_thread(void) {
    return (requests.state & KEEP_RUNNING) || !__libc_single_threaded ||
           syscall(SYS_prctl, PR_GET_SECCOMP) == 0 || errno == EINVAL;
}

static void start_server(void) {
    static atomic_bool has_warned;
    int error = may_start_thread() ? raw_thread_start(&server) : EPERM;
    if (!error)
        return;
    unsigned state = requests.state;
    if ((state & (KEEP_RUNNING | REQUESTS_CLOSED)) == KEEP_RUNNING &&
        !atomic_exchange(&has_warned, true))
        warn_user("cannot start a thread (%s), so no dumps on a timer or a limit; "
                  "`heaptally dump %d` needs none",
                  error_text(error), owner);
    if (!(state & ANY_DUMP) || !raw_thread_lend_stack(&server, serve_in_callers_thread)) {
        if (state & ANY_DUMP)
            own_profile_warn_of_failure("a dump", errno);
        requests_withdraw(&requests, state & ANY_DUMP);
        requests_retire(&requests, 0);
    }
    announce_change();
}

static void follow_up(enum follow_up duty) {
    if (duty == START_THREAD)
        start_server();
    else if (duty == WAKE_BY_FUTEX)
        announce_change();
    else if (duty == WAKE_BY_SIGNAL)
        syscall(SYS_tgkill, owner, server.id, settings->signal);
}

// Signals are blocked from a change to its follow-up. A handler that ran in between could wait for
// a thread that its own thread has yet to start. And the new thread inherits the mask.
struct undisturbed {
    uint64_t mask;
    int error;
};

static struct undisturbed block_signals(void) {
    struct undisturbed before = {.error = errno};
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &(uint64_t){ALL_SIGNALS}, &before.mask,
            KERNEL_SIGSET_BYTES);
    return before;
}

static void restore_signals(struct undisturbed before) {
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before.mask, NULL, KERNEL_SIGSET_BYTES);
    errno = before.error;
}

bool dump_thread_is_out_of_reach(void) {
    int saved_errno = errno;
    pid_t pid = getpid(); // which a sandbox may refuse
    errno = saved_errno;
    return !owner || *sampler_owner != owner || (pid > 0 && pid != owner);
}

void dump_thread_begin(const struct settings *given, const void *handler, const pid_t *pid) {
    int saved_errno = errno;
    settings = given;
    own_handler = handler;
    requests.state = 0;
    raw_thread_forget(&server);
    raw_thread_forget(&writer);
    dump_work_begin(settings);
    sampler_owner = pid;
    owner = *pid;
    errno = saved_errno;
    if (settings->thread_stands || settings->interval_ns || settings->near_limit_per_mille)
        dump_thread_ask(KEEP_RUNNING);
}

void dump_thread_ask(unsigned added) {
    if (dump_thread_is_out_of_reach())
        return;
    struct undisturbed before = block_signals();
    follow_up(requests_add(&requests, added));
    restore_signals(before);
}

// Waits for as long as the thread exists and is not needed.
static void wait_for_thread_exit(bool waits_for_work) {
    int saved_errno = errno;
    unsigned state;
    while (((state = requests.state) & THREAD_EXISTS) && !requests_need_thread(state) &&
           (waits_for_work || !(state & THREAD_WORKS) || !writer.id) &&
           await_change(state, STALL_CHECK_NS)) {
    }
    if (!(state & THREAD_EXISTS))
        raw_thread_see_off(&server);
    errno = saved_errno;
}

void dump_thread_withdraw(unsigned withdrawn) {
    if (dump_thread_is_out_of_reach())
        return;
    struct undisturbed before = block_signals();
    follow_up(requests_withdraw(&requests, withdrawn));
    restore_signals(before);
    wait_for_thread_exit(false);
}

bool dump_thread_suspend(void) {
    if (dump_thread_is_out_of_reach())
        return false;
    struct undisturbed before = block_signals();
    follow_up(requests_suspend(&requests));
    restore_signals(before);
    wait_for_thread_exit(true);
    return true;
}

void dump_thread_resume(void) {
    if (dump_thread_is_out_of_reach())
        return;
    struct undisturbed before = block_signals();
    follow_up(requests_resume(&requests));
    restore_signals(before);
}

// Returns false if the dumps have stalled.
static bool await_dumps(void) {
    uint64_t used_ns = 0;
    for (int stalled_checks = 0; stalled_checks < MOST_STALLED_CHECKS;) {
        unsigned state = requests.state;
        if (!(state & THREAD_EXISTS) || !(state & (ANY_DUMP | THREAD_WORKS)))
            return true;
        await_change(state, STALL_CHECK_NS);
        uint64_t was_used_ns = used_ns;
        used_ns = raw_thread_cpu_ns(&server) + raw_thread_cpu_ns(&writer);
        stalled_checks = used_ns == was_used_ns ? stalled_checks + 1 : 0;
    }
    return false;
}

bool dump_thread_close(void) {
    // The thread needs no waking, as the process is about to end.
    return atomic_fetch_or(&requests.state, REQUESTS_CLOSED) & (ANY_DUMP | THREAD_WORKS);
}

bool dump_thread_finish(unsigned last_dumps) {
    static atomic_bool has_given_up;
    if (dump_thread_is_out_of_reach() || has_given_up)
        return !has_given_up;
    struct undisturbed before = block_signals();
    follow_up(requests_add(&requests, last_dumps | REQUESTS_CLOSED));
    if (!await_dumps() && !atomic_exchange(&has_given_up, true))
        warn_user("a dump is stuck, so the program ends without it");
    restore_signals(before);
    return !(last_dumps & DUMP_FOR_EXIT) || dump_work_has_exit_dump();
}
