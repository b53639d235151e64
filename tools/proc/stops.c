#include "tools/proc/stops.h"

#include "dump/base/clock.h"
#include "tools/base/memory.h"
#include "tools/proc/thread_files.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

enum { MOST_TRIES = 8 };
#define LATE_LOOK_NS NS_PER_MS // the longest that a thread which stops late is held for another

#ifdef __x86_64__
// These fail with EINTR after any stop, though no handler has run. None has done anything by then.
static bool is_in_fragile_call(const struct stopped_thread *thread) {
    static const unsigned CALLS[] = {
        SYS_epoll_wait,
        SYS_epoll_pwait,
        SYS_epoll_pwait2,
        SYS_rt_sigtimedwait,
        SYS_semop,
        SYS_semtimedop,
        SYS_io_getevents,
        SYS_io_uring_enter,
        // On a socket that has a timeout.
        SYS_accept,
        SYS_accept4,
        SYS_connect,
        SYS_read,
        SYS_readv,
        SYS_recvfrom,
        SYS_recvmsg,
        SYS_recvmmsg,
        SYS_write,
        SYS_writev,
        SYS_sendto,
        SYS_sendmsg,
        SYS_sendmmsg,
        SYS_sendfile,
        SYS_splice,
    };
    for (size_t i = 0; i < COUNT_OF(CALLS); i++)
        if (CALLS[i] == thread->registers.orig_rax)
            return true;
    return false;
}

static void undo_interruption(struct stopped_thread *thread) {
    if ((long)thread->registers.rax == -EINTR && is_in_fragile_call(thread)) {
        thread->registers.rax = RESTART_UNLESS_HANDLED;
        ptrace(PTRACE_SETREGS, thread->id, 0, &thread->registers);
    }
}
#else
// On aarch64 the result has replaced the call's first argument, so the call cannot be made again.
static bool is_in_fragile_call(__attribute__((unused)) const struct stopped_thread *thread) {
    return false;
}

static void undo_interruption(__attribute__((unused)) struct stopped_thread *thread) {}
#endif

static bool take_stop(pid_t id, int status, struct stopped_thread *thread) {
    if (!WIFSTOPPED(status))
        return false;
    bool is_event = status >> 16, is_call = WSTOPSIG(status) == (SIGTRAP | 0x80);
    *thread = (struct stopped_thread){.id = id,
                                      .signal = is_event || is_call ? 0 : WSTOPSIG(status),
                                      .is_process_stop = is_event && WSTOPSIG(status) != SIGTRAP};
    struct iovec room = {&thread->registers, sizeof thread->registers};
    if (ptrace(PTRACE_GETREGSET, id, NT_PRSTATUS, &room) != 0)
        return false;
    if (!is_call)
        undo_interruption(thread);
    return true;
}

bool await_stop(pid_t id, struct stopped_thread *thread) {
    int status;
    return waitpid(id, &status, __WALL) == id && take_stop(id, status, thread);
}

static bool has_ended(pid_t id) {
    return !*thread_status_field(id, "VmSize");
}

static bool seize(pid_t id, struct failure *failure) {
    if (ptrace(PTRACE_SEIZE, id, 0, PTRACE_O_TRACESYSGOOD) == 0)
        return true;
    // ptrace refuses a thread that has ended with the same error as one that it may not touch.
    int error = errno;
    if (has_ended(id))
        return fail_because(failure, CAUSE_GONE, "it has exited");
    if (strcmp(thread_status_field(id, "TracerPid"), "0") != 0)
        return fail(failure, "process %s is debugging it", thread_status_field(id, "TracerPid"));
    return fail_because(failure, CAUSE_REFUSED, "ptrace: %s", strerror(error));
}

bool stop_thread(pid_t id, struct stopped_thread *thread, struct failure *failure) {
    if (!seize(id, failure))
        return false;
    ptrace(PTRACE_INTERRUPT, id, 0, 0);
    return await_stop(id, thread) || fail_because(failure, CAUSE_GONE, "it has exited");
}

void release_thread(const struct stopped_thread *thread) {
    ptrace(PTRACE_DETACH, thread->id, 0, (long)thread->signal);
}

void release_all_threads(stopped_threads *threads) {
    for (int is_last = false; is_last <= true; is_last++)
        ARRAY_EACH (thread, *threads)
            if (is_in_fragile_call(thread) == is_last)
                release_thread(thread);
    threads->count = 0;
}

static sigset_t child_signal(void) {
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    return child;
}

// Takes the news of the thread `id`, or with -1 of any that is traced. Returns as waitpid does.
static pid_t take_news(pid_t id, stopped_threads *threads) {
    int status;
    struct stopped_thread thread;
    // __WCLONE takes in all that are traced, and leaves out the command's own children.
    int kinds = id < 0 ? __WCLONE : __WALL;
    pid_t found = waitpid(id, &status, kinds | WNOHANG);
    if (found > 0 && take_stop(found, status, &thread))
        *APPEND(*threads) = thread;
    return found;
}

// Takes those that have stopped or ended off `awaited`, until it is empty or the time is up. Each
// is asked for by its id, since a wait for any thread goes through all of them in the kernel. That
// is left for when there is no other news: an exec or an exit kills those that have stopped, and
// then waits until we have heard of it.
static void collect_stops(thread_id_list *awaited, uint64_t deadline_ns, stopped_threads *threads) {
    sigset_t child = child_signal();
    for (pid_t other = 0; awaited->count;) {
        size_t count = awaited->count;
        awaited->count = 0;
        for (size_t i = 0; i < count; i++)
            if (awaited->items[i] != other && take_news(awaited->items[i], threads) == 0)
                awaited->items[awaited->count++] = awaited->items[i];
        if (awaited->count < count || (other = take_news(-1, threads)) > 0)
            continue;
        uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
        if (now_ns >= deadline_ns)
            return;
        struct timespec left = ns_timespec(deadline_ns - now_ns);
        sigtimedwait(&child, NULL, &left);
    }
}

static int by_id(const void *left, const void *right) {
    const struct stopped_thread *a = left, *b = right;
    return a->id - b->id;
}

// Returns those that were asked. It sets `has_failed` if one may not be stopped.
static thread_id_list ask_the_rest(pid_t pid, stopped_threads *stopped, bool *has_failed,
                                   struct failure *failure) {
    size_t asked = 0;
    SORT(*stopped, by_id);
    thread_id_list ids = process_threads(pid);
    ARRAY_EACH (id, ids) {
        struct stopped_thread key = {.id = *id};
        if (*has_failed ||
            (stopped->count && bsearch(&key, stopped->items, stopped->count, sizeof key, by_id)))
            continue;
        if (seize(*id, failure))
            ids.items[asked++] = *id;
        else
            *has_failed = failure->cause != CAUSE_GONE;
    }
    ids.count = asked;
    ARRAY_EACH (id, ids)
        ptrace(PTRACE_INTERRUPT, *id, 0, 0);
    return ids;
}

// A thread that is not yet stopped can start another, and /proc's list skips one when others end
// meanwhile. So this goes on until the count agrees.
static bool are_all_stopped(pid_t pid, const stopped_threads *threads) {
    size_t count = strtoul(thread_status_field(pid, "Threads"), NULL, 10);
    return count <= threads->count + has_ended(pid); // the main thread is counted to the end
}

static bool try_to_stop_all(pid_t pid, uint64_t patience_ns, stopped_threads *threads,
                            bool *has_failed, struct failure *failure) {
    uint64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + patience_ns;
    thread_id_list late = {0};
    bool are_stopped;
    do {
        free(late.items);
        late = ask_the_rest(pid, threads, has_failed, failure);
        collect_stops(&late, deadline_ns, threads);
        are_stopped = !late.count && !*has_failed && are_all_stopped(pid, threads);
    } while (!are_stopped && !late.count && !*has_failed &&
             clock_ns(CLOCK_MONOTONIC) < deadline_ns);
    // A thread can be let go only once it has stopped.
    while (!are_stopped && (threads->count || late.count)) {
        release_all_threads(threads);
        collect_stops(&late, clock_ns(CLOCK_MONOTONIC) + LATE_LOOK_NS, threads);
    }
    free(late.items);
    return are_stopped;
}

// Each stop sends SIGCHLD, unless that is ignored. It is blocked so that it can be waited for.
bool stop_all_threads(pid_t pid, uint64_t patience_ns, stopped_threads *threads,
                      struct failure *failure) {
    sigset_t child = child_signal(), old_mask;
    struct sigaction old_action;
    sigprocmask(SIG_BLOCK, &child, &old_mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &old_action);
    bool are_stopped = false, has_failed = false;
    for (int try = 0; try < MOST_TRIES && !are_stopped && !has_failed; try++)
        are_stopped = try_to_stop_all(pid, patience_ns, threads, &has_failed, failure);
    sigaction(SIGCHLD, &old_action, NULL);
    sigprocmask(SIG_SETMASK, &old_mask, NULL);
    return are_stopped ||
           (!has_failed && fail(failure, "its threads could not all be stopped at once"));
}
