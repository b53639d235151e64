// The helper keeps the dump signal blocked and waits for it with sigtimedwait. So a host that
// blocks every signal still gets its dumps, and a handler of the host's never runs on our thread.
#include "dump/self/helper.h"

#include "dump/base/quiet_write.h"
#include "dump/self/host_threads.h"
#include "dump/self/near_limit.h"
#include "dump/self/own_profile.h"
#include "dump/self/own_thread.h"
#include "dump/self/timer_dumps.h"
#include "sampler/heap/peak.h"
#include "sampler/sampler.h"

#include <errno.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#define POLL_NS (100 * NS_PER_MS)
#define LONGEST_STALL_NS (5 * NS_PER_SECOND)
#define LIKELY_STUCK_NS (500 * NS_PER_MS) // when the exiting thread may hold a lock of jemalloc's

// What the helper has been asked to do. Asking again before it has begun changes nothing.
enum request {
    DUMP_FOR_SIGNAL = 1,
    DUMP_FOR_GROWTH = 2,
    DUMP_FOR_TIMER = 4,
    CHECK_LIMIT = 8,
    DUMP_FOR_EXIT = 16,
    LOOK_AGAIN = 32,
    STOP = 64,
    WORKING = 128, // set by the helper itself
    ASKED_DUMPS = DUMP_FOR_SIGNAL | DUMP_FOR_GROWTH | DUMP_FOR_EXIT,
};

static const struct settings *settings;
static pid_t owner; // a vfork child shares this memory, but not the thread
static struct own_thread helper;
static sem_t wakeup;
static atomic_uint requests;
static atomic_bool is_listening; // for the dump signal
static atomic_bool is_exiting, exit_dump_is_due;
static _Atomic clockid_t work_clock;  // the processor time of the thread that last began a dump
static _Atomic pid_t signalled_child; // that took the dump signal before it had a helper
static uint64_t next_timer_ns, next_poll_ns;

// Held from a pause to its resume. It guards the two after it.
static const pthread_mutex_t UNLOCKED = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
static pthread_mutex_t control = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
static atomic_bool is_started;
static int pausers_cancel_state; // initgroups is a cancellation point

// Safe in a signal handler and inside malloc.
static void ask(enum request request) {
    if (atomic_fetch_or(&requests, request) & request)
        return;
    int saved_errno = errno;
    sem_post(&wakeup);
    pid_t id = __atomic_load_n(&helper.id, __ATOMIC_SEQ_CST);
    if (id && settings->signal)
        tgkill(owner, id, settings->signal);
    errno = saved_errno;
}

// Exit waits for the dumps that were asked for, so it would never end if more could be.
static void ask_for_dump(enum request request) {
    if (!is_exiting)
        ask(request);
}

static void on_dump_signal(int number) {
    (void)number;
    if (getpid() == owner)
        ask_for_dump(DUMP_FOR_SIGNAL);
    else
        signalled_child = getpid();
}

static void on_growth(void) {
    ask_for_dump(DUMP_FOR_GROWTH);
}

static void on_first_thread_end(void) {
    ask(LOOK_AGAIN);
}

static void dump_for_exit_once(void) {
    static struct dump_file file;
    if (atomic_exchange(&exit_dump_is_due, false))
        own_profile_dump_or_warn("exit", settings->peak, &file);
}

static void do_work(unsigned work) {
    static struct dump_file file;
    clockid_t clock;
    if (pthread_getcpuclockid(pthread_self(), &clock) == 0)
        work_clock = clock;
    int state = own_work_begin();
    if (work & DUMP_FOR_SIGNAL)
        own_profile_dump_or_warn("signal", false, &file);
    if (work & DUMP_FOR_GROWTH)
        own_profile_dump_or_warn("growth", false, &file);
    if ((work & DUMP_FOR_TIMER) && own_profile_dump_or_warn("timer", false, &file))
        timer_dumps_add(&file, settings->keep);
    if ((work & CHECK_LIMIT) && near_limit_is_due(settings))
        own_profile_dump_or_warn("limit", false, &file);
    if (work & DUMP_FOR_EXIT)
        dump_for_exit_once();
    own_work_end(state);
}

// With a descriptor table of its own, the worker cannot take a number that the host expects, or
// write to a file that the host has put under that number. And when it ends, jemalloc gives back
// the memory that it used.
static void work_apart(void *work) {
    if (syscall(SYS_close_range, STDERR_FILENO + 1, ~0U, CLOSE_RANGE_UNSHARE) != 0)
        syscall(SYS_unshare, CLONE_FILES);
    do_work(*(unsigned *)work);
}

static void have_work_done(unsigned work) {
    struct own_thread worker = {.name = "heaptally dump", .run = work_apart, .context = &work};
    if (own_thread_start(&worker, false) == 0)
        own_thread_join(&worker);
    else
        do_work(work);
}

static bool handler_is_ours(void) {
    struct sigaction action;
    return sigaction(settings->signal, NULL, &action) == 0 && action.sa_handler == on_dump_signal;
}

static void receive_signal(const struct timespec *timeout) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, settings->signal);
    siginfo_t signal;
    if (syscall(SYS_rt_sigtimedwait, &signals, &signal, timeout, _NSIG / 8) < 0 ||
        (signal.si_code == SI_TKILL && signal.si_pid == owner))
        return;
    if (is_listening && handler_is_ours()) {
        atomic_fetch_or(&requests, is_exiting ? 0 : DUMP_FOR_SIGNAL);
        return;
    }
    // It is the host's now. Under our own thread id the kernel lets us send it on, sender and all,
    // to the whole process.
    is_listening = false;
    syscall(SYS_rt_sigqueueinfo, gettid(), settings->signal, &signal);
}

static void wait_until(uint64_t deadline_ns) {
    if (is_listening && !handler_is_ours())
        is_listening = false;
    uint64_t now = clock_ns(CLOCK_MONOTONIC);
    if (is_listening) {
        struct timespec timeout = ns_timespec(deadline_ns > now ? deadline_ns - now : 0);
        receive_signal(deadline_ns == UINT64_MAX ? NULL : &timeout);
    } else if (deadline_ns == UINT64_MAX) {
        sem_wait(&wakeup);
    } else {
        struct timespec deadline = ns_timespec(deadline_ns);
        sem_clockwait(&wakeup, CLOCK_MONOTONIC, &deadline);
    }
    while (sem_trywait(&wakeup) == 0) {
    }
}

static unsigned timed_work(void) {
    uint64_t now = clock_ns(CLOCK_MONOTONIC);
    unsigned work = 0;
    if (now >= next_timer_ns) {
        work |= DUMP_FOR_TIMER;
        next_timer_ns = now + settings->interval_ns - (now - next_timer_ns) % settings->interval_ns;
    }
    if (now >= next_poll_ns) {
        work |= settings->near_limit_per_mille ? CHECK_LIMIT : 0;
        next_poll_ns = now + POLL_NS;
    }
    return is_exiting ? 0 : work;
}

static void serve_requests(void *unused) {
    (void)unused;
    for (;;) {
        unsigned asked = atomic_exchange(&requests, WORKING);
        unsigned work = (asked & ASKED_DUMPS) | timed_work();
        if (work)
            have_work_done(work);
        bool is_idle = atomic_fetch_and(&requests, ~WORKING) == WORKING;
        if (asked & STOP)
            return;
        if (!is_idle)
            continue;
        if (!host_threads_remain())
            break;
        bool polls = settings->near_limit_per_mille || host_first_thread_has_ended();
        wait_until(polls && next_poll_ns < next_timer_ns ? next_poll_ns : next_timer_ns);
    }
    // If this is the last thread, exit will run on it, and must not wait for it.
    is_started = false;
}

static void start_thread(void) {
    static bool has_warned;
    if (!settings->signal && !settings->interval_ns && !settings->growth_bytes &&
        !settings->near_limit_per_mille)
        return;
    helper = (struct own_thread){.name = "heaptally", .run = serve_requests};
    is_started = true;
    int error = own_thread_start(&helper, false);
    if (!error)
        return;
    is_started = false;
    if (!has_warned)
        warn_user("cannot start a thread (%s), so no dumps on a signal or timer; "
                  "`heaptally dump PID` needs none",
                  error_text(error));
    has_warned = true;
}

static void begin_process(void) {
    owner = getpid();
    sem_init(&wakeup, 0, 0);
    uint64_t now = clock_ns(CLOCK_MONOTONIC);
    next_timer_ns = settings->interval_ns ? now + settings->interval_ns : UINT64_MAX;
    next_poll_ns = now + POLL_NS;
}

// A disposition that is already set, even SIG_IGN, is the host's, and its children must inherit it.
static void install_handler(void) {
    struct sigaction ours = {.sa_handler = on_dump_signal, .sa_flags = SA_RESTART | SA_ONSTACK},
                     old;
    if (sigaction(settings->signal, NULL, &old) == 0 && old.sa_handler == SIG_DFL)
        is_listening = sigaction(settings->signal, &ours, NULL) == 0;
    else
        warn_user("the program already handles or ignores signal %d, so that will not dump; "
                  "pick another with HEAPTALLY_SIGNAL",
                  settings->signal);
}

void helper_start(const struct settings *given) {
    settings = given;
    begin_process();
    if (settings->signal)
        install_handler();
    if (settings->growth_bytes)
        peak_watch_growth(settings->growth_bytes, on_growth);
    own_thread_init();
    if (host_threads_watch_first(on_first_thread_end))
        start_thread();
}

bool helper_pause(void) {
    if (owner != getpid() || pthread_mutex_lock(&control) != 0)
        return false;
    if (!is_started) {
        pthread_mutex_unlock(&control);
        return false;
    }
    int saved_errno = errno;
    ask(STOP);
    own_thread_join(&helper);
    is_started = false;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &pausers_cancel_state);
    errno = saved_errno;
    return true;
}

void helper_resume(bool was_paused) {
    if (!was_paused)
        return;
    int saved_errno = errno;
    start_thread();
    pthread_setcancelstate(pausers_cancel_state, NULL);
    pthread_mutex_unlock(&control);
    errno = saved_errno;
}

void helper_yield_signals(const sigset_t *signals) {
    if (is_listening && owner == getpid() && sigismember(signals, settings->signal) == 1) {
        is_listening = false;
        ask(LOOK_AGAIN);
    }
}

// A signal handler may have called exit while its thread held a lock of the allocator's. A dump
// that needs that lock never ends, so the wait lasts only while the dump gets processor time.
static bool wait_for_dumps(uint64_t longest_stall_ns) {
    struct timespec used = {0};
    uint64_t used_ns = 0, progress_ns = clock_ns(CLOCK_MONOTONIC);
    while (is_started && (requests & (ASKED_DUMPS | WORKING))) {
        usleep(100);
        if (work_clock && clock_gettime(work_clock, &used) == 0 && timespec_ns(used) != used_ns) {
            used_ns = timespec_ns(used);
            progress_ns = clock_ns(CLOCK_MONOTONIC);
        } else if (clock_ns(CLOCK_MONOTONIC) - progress_ns > longest_stall_ns) {
            return false;
        }
    }
    return true;
}

void helper_finish(bool wants_dump, bool is_in_allocator) {
    is_exiting = true;
    if (is_in_allocator)
        own_profile_survey = NULL;
    exit_dump_is_due = wants_dump;
    bool has_helper = is_started && owner == getpid();
    if (has_helper && wants_dump)
        ask(DUMP_FOR_EXIT);
    if (has_helper && !wait_for_dumps(is_in_allocator ? LIKELY_STUCK_NS : LONGEST_STALL_NS))
        warn_user("a dump is stuck, so the program exits without it");
    else if (is_in_allocator && exit_dump_is_due)
        warn_user("a signal handler called exit inside the allocator, so there is no dump at exit");
    else
        dump_for_exit_once();
}

bool helper_is_left_behind(void) {
    return owner && owner != getpid();
}

void helper_after_fork(void) {
    if (!settings)
        return;
    control = UNLOCKED;
    helper.id = 0;
    is_started = false;
    work_clock = 0;
    requests = 0;
    timer_dumps_disown();
    begin_process();
    if (atomic_exchange(&signalled_child, 0) == owner)
        atomic_fetch_or(&requests, DUMP_FOR_SIGNAL);
    int state = own_work_begin();
    if (host_threads_watch_first(on_first_thread_end) && sampler_is_running() && !is_exiting)
        start_thread();
    own_work_end(state);
}
