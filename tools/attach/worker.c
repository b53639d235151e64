#include "tools/attach/worker.h"

#include "tools/attach/attach.h"
#include "tools/base/memory.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

// Then the worker is ended by SIGALRM, which does the process no more harm than any other kill.
enum { TIME_LIMIT_SECONDS = 30 };

struct report {
    bool has_finished, has_succeeded;
    struct attach_outcome outcome;
    struct failure failure;
};

// `options` is NULL for a detach.
__attribute__((noreturn)) static void work(pid_t pid, const struct attach_options *options,
                                           struct report *report) {
    sigset_t blocked;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGALRM);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    signal(SIGALRM, SIG_DFL);
    signal(SIGCHLD, SIG_DFL);
    setsid();
    alarm(TIME_LIMIT_SECONDS);
    setpriority(PRIO_PROCESS, 0, PRIO_MIN); // if it may: the process waits for it
#ifdef __x86_64__
    report->has_succeeded = options ? attach_steps(pid, options, &report->outcome, &report->failure)
                                    : detach_steps(pid, &report->outcome, &report->failure);
#else
    (void)pid, (void)options;
    fail(&report->failure, "that works only on x86-64; start it with `heaptally run --malloc own`");
#endif
    report->has_finished = true;
    _exit(0);
}

static bool have_done(pid_t pid, const struct attach_options *options,
                      struct attach_outcome *outcome, struct failure *failure) {
    struct report *report =
        mmap(NULL, sizeof *report, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (report == MAP_FAILED)
        return fail(failure, "out of memory");
    int status = 0;
    pid_t worker = fork();
    if (worker == 0)
        work(pid, options, report);
    if (worker < 0)
        fail(&report->failure, "fork: %s", strerror(errno));
    else if (TEMP_FAILURE_RETRY(waitpid(worker, &status, 0)), !report->has_finished)
        fail(&report->failure, "%s",
             WTERMSIG(status) == SIGALRM ? "it did not respond" : "the work was cut short");
    *outcome = report->outcome;
    bool has_succeeded = report->has_succeeded ||
                         fail_because(failure, report->failure.cause, "process %d: cannot %s: %s",
                                      pid, options ? "attach" : "detach", report->failure.text);
    munmap(report, sizeof *report);
    return has_succeeded;
}

bool attach_process(pid_t pid, const struct attach_options *options, struct attach_outcome *outcome,
                    struct failure *failure) {
    return have_done(pid, options, outcome, failure);
}

bool detach_process(pid_t pid, struct attach_outcome *outcome, struct failure *failure) {
    return have_done(pid, NULL, outcome, failure);
}

pid_list family_without_us(pid_t root, pid_t command) {
    pid_list family = process_family(root), ours = process_family(command), rest = {0};
    ARRAY_EACH (pid, family) {
        bool is_ours = false;
        ARRAY_EACH (own, ours)
            is_ours |= *own == *pid;
        if (!is_ours || *pid == root)
            *APPEND(rest) = *pid;
    }
    free(family.items);
    free(ours.items);
    return rest;
}
