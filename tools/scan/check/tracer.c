#include "tools/scan/check/tracer.h"

#include "tools/base/memory.h"
#include "tools/base/message.h"
#include "tools/launch/relay.h"
#include "tools/proc/proc_files.h"
#include "tools/scan/check/exit_caller.h"
#include "tools/scan/registers.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

struct traced_process {
    pid_t pid;           // 0 once it has ended, and the entry is free
    ARRAY(pid_t) living; // threads that have not come to their end
    ARRAY(struct scanned_thread)
    cut_off;      // those that were ended with the process, as they then were
    pid_t keeper; // one that is held at its end, so that the memory stays; or 0
};

struct tracer {
    pid_t command;
    bool has_ended, has_child_programs;
    struct tracer_result result;
    ARRAY(struct traced_process) processes;
    void (*at_end)(const struct ending *, void *context);
    void *context;
};

static pid_t *find_living(const struct traced_process *process, pid_t thread) {
    ARRAY_EACH (id, process->living)
        if (*id == thread)
            return id;
    return NULL;
}

static struct traced_process *process_of(const struct tracer *tracer, pid_t thread) {
    ARRAY_EACH (process, tracer->processes)
        if (find_living(process, thread))
            return process;
    return NULL;
}

static struct traced_process *process_with_pid(struct tracer *tracer, pid_t pid) {
    struct traced_process *added = NULL;
    ARRAY_EACH (process, tracer->processes) {
        if (process->pid == pid)
            return process;
        added = process->pid ? added : process;
    }
    added = added ? added : APPEND(tracer->processes);
    added->pid = pid;
    return added;
}

// A thread becomes known at its first stop, which it makes before it runs.
static void note_thread(struct tracer *tracer, pid_t thread) {
    if (process_of(tracer, thread))
        return;
    ARRAY_EACH (process, tracer->processes) {
        // A null signal only asks whose thread it is.
        if (process->pid && tgkill(process->pid, thread, 0) == 0) {
            *APPEND(process->living) = thread;
            return;
        }
    }
    if (tgkill(thread, thread, 0) == 0)
        *APPEND(process_with_pid(tracer, thread)->living) = thread;
}

static void let_go(pid_t thread) {
    ptrace(PTRACE_CONT, thread, 0, 0);
}

static void forget_process(struct traced_process *process) {
    free(process->living.items);
    free(process->cut_off.items);
    memset(process, 0, sizeof *process);
}

// The scan reads /proc through the first thread that has memory. One that was just let go still has
// it for a moment, and would lose it under the scan. The wait has an end because a thread that was
// killed before its first stop is held too, unknown to us; that one serves as well as the keeper.
static void wait_until_keeper_is_first(const struct traced_process *process) {
    enum { TRIES = 2000, MICROSECONDS_BETWEEN = 1000 };
    struct proc_folder folder;
    for (int tries = 0; tries < TRIES; tries++) {
        if (proc_find_folder(process->pid, &folder) != 0 || folder.thread == process->keeper)
            return;
        usleep(MICROSECONDS_BETWEEN);
    }
}

static void finish_process(struct tracer *tracer, struct traced_process *process) {
    if (process->keeper) {
        wait_until_keeper_is_first(process);
        bool is_command = process->pid == tracer->command;
        tracer->at_end(&(struct ending){process->pid, is_command,
                                        is_command && tracer->has_child_programs,
                                        process->cut_off.items, process->cut_off.count},
                       tracer->context);
        let_go(process->keeper);
    }
    forget_process(process);
}

static void drop_living(struct traced_process *process, pid_t thread) {
    *find_living(process, thread) = process->living.items[process->living.count - 1];
    process->living.count--;
}

// A thread that is ended by another's exec looks like one that is ended by another's exit, and
// holding it would block the exec. So only the thread that called exit is held, or else the last.
static void on_thread_ending(struct tracer *tracer, pid_t id) {
    struct traced_process *process = process_of(tracer, id);
    if (!process) {
        let_go(id);
        return;
    }
    drop_living(process, id);
    struct scanned_thread thread = {.id = id};
    long call = -1;
    bool is_known = registers_fetch(&thread, &call);
    bool keeps = !process->keeper && (call == SYS_exit_group || !process->living.count);
    if (is_known && (call == SYS_exit_group || (call == SYS_exit && keeps)))
        unwind_to_exit_caller(&thread);
    if (call != SYS_exit || keeps)
        *APPEND(process->cut_off) = thread;
    if (keeps)
        process->keeper = id;
    else
        let_go(id);
    if (!process->living.count)
        finish_process(tracer, process);
}

// A thread that is killed on its way out makes no last stop.
static void on_thread_gone(struct tracer *tracer, pid_t id, int status) {
    struct traced_process *process = process_of(tracer, id);
    if (process) {
        drop_living(process, id);
        APPEND(process->cut_off)->id = id;
        if (!process->living.count)
            finish_process(tracer, process);
    }
    if (id == tracer->command) {
        tracer->has_ended = true;
        tracer->result.status = status;
    }
}

static void on_exec(struct tracer *tracer, pid_t pid) {
    struct traced_process *process = process_with_pid(tracer, pid);
    process->living.count = process->cut_off.count = 0;
    *APPEND(process->living) = pid;
    tracer->result.has_started = true;
    tracer->has_child_programs |= pid != tracer->command;
}

static bool stops_a_job(int signal) {
    return signal == SIGSTOP || signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
}

static void on_stop(struct tracer *tracer, pid_t id, int status) {
    int event = status >> 16, signal = WSTOPSIG(status);
    if (event == PTRACE_EVENT_EXIT) {
        on_thread_ending(tracer, id);
        return;
    }
    if (event == PTRACE_EVENT_EXEC)
        on_exec(tracer, id);
    else
        note_thread(tracer, id);
    if (event == PTRACE_EVENT_STOP && stops_a_job(signal)) {
        ptrace(PTRACE_LISTEN, id, 0, 0);
        if (id == tracer->command && signal != SIGSTOP)
            raise(SIGSTOP); // so that the shell takes the terminal back
        return;
    }
    tracer->result.has_seen_children |= !event && signal == SIGCHLD;
    ptrace(PTRACE_CONT, id, 0, event ? 0L : (long)signal);
}

static pid_t start_traced_or_die(const struct launch *launch, bool follows_children) {
    sigset_t all, inherited;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &inherited);
    sighandler_t on_child = signal(SIGCHLD, SIG_DFL);
    int go[2];
    pid_t command = pipe2(go, O_CLOEXEC) == 0 ? fork() : -1;
    if (command < 0)
        die("cannot start %s: %s", launch->argv[0], strerror(errno));
    if (command == 0) {
        close(go[1]);
        if (read(go[0], &(char){0}, 1) != 1)
            _exit(EXIT_ERROR);
        signal(SIGCHLD, on_child);
        sigprocmask(SIG_SETMASK, &inherited, NULL);
        launch_exec(launch);
    }
    long options = PTRACE_O_TRACEEXIT | PTRACE_O_TRACEEXEC | PTRACE_O_TRACECLONE |
                   (follows_children ? PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK : 0);
    if (ptrace(PTRACE_SEIZE, command, 0, options) != 0 || write(go[1], "", 1) != 1)
        die("cannot trace %s: %s; `check` needs ptrace, which a debugger, a seccomp profile or "
            "kernel.yama.ptrace_scope can rule out",
            launch->argv[0], strerror(errno));
    close(go[0]);
    close(go[1]);
    return command;
}

struct tracer_result trace_command_or_die(const struct launch *launch, bool follows_children,
                                          void (*at_end)(const struct ending *, void *context),
                                          void *context) {
    struct tracer tracer = {.command = start_traced_or_die(launch, follows_children),
                            .at_end = at_end,
                            .context = context};
    note_thread(&tracer, tracer.command);
    for (;;) {
        int status;
        pid_t id = waitpid(-1, &status, __WALL | WNOHANG);
        if (id > 0 && WIFSTOPPED(status))
            on_stop(&tracer, id, status);
        else if (id > 0)
            on_thread_gone(&tracer, id, status);
        else if (tracer.has_ended)
            break;
        else
            relay_next_signal(tracer.command);
    }
    // The kernel lets go of the rest when this process ends.
    tracer.result.has_seen_children &= !follows_children;
    ARRAY_EACH (process, tracer.processes) {
        tracer.result.running_count += process->pid != 0;
        forget_process(process);
    }
    free(tracer.processes.items);
    return tracer.result;
}
