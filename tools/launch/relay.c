#include "tools/launch/relay.h"

#include "dump/base/clock.h"
#include "tools/base/message.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

// Whoever is at the other end of a pipe must see it close when the command closes it.
static void let_go_of_data_streams(void) {
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    dup2(nothing, STDIN_FILENO);
    dup2(nothing, STDOUT_FILENO);
    close(nothing);
}

pid_t relay_start_or_die(const struct launch *launch) {
    sigset_t all, inherited;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &inherited);
    sighandler_t on_child = signal(SIGCHLD, SIG_DFL); // if it were ignored, no status would be kept
    int gate[2], loaded[2];
    pid_t command = pipe2(gate, O_CLOEXEC) == 0 && pipe2(loaded, O_CLOEXEC) == 0 ? fork() : -1;
    if (command < 0)
        die("cannot start %s: %s", launch->argv[0], strerror(errno));
    if (command == 0) {
        close(gate[1]);
        if (read(gate[0], &(char){0}, 1) != 1) // the parent has died
            _exit(EXIT_ERROR);
        signal(SIGCHLD, on_child);
        sigprocmask(SIG_SETMASK, &inherited, NULL);
        launch_exec(launch);
    }
    if (launch->before_exec)
        launch->before_exec(command);
    if (write(gate[1], "", 1) != 1)
        die("cannot start %s: %s", launch->argv[0], strerror(errno));
    close(gate[0]);
    close(gate[1]);
    close(loaded[1]);
    while (read(loaded[0], &(char){0}, 1) < 0 && errno == EINTR) {
    }
    close(loaded[0]);
    let_go_of_data_streams();
    return command;
}

// A terminal signals the whole group, so the command has those already. Only its hang-up goes to a
// session's leader alone.
static bool should_pass_on(const siginfo_t *signal, pid_t command) {
    if (signal->si_code > 0)
        return signal->si_signo == SIGALRM || (signal->si_signo == SIGHUP && getsid(0) == getpid());
    return signal->si_pid != command && signal->si_pid != getpid();
}

// As process 1 of a container, this is given orphans to reap too.
static bool has_ended(pid_t command, int *status) {
    for (pid_t child; (child = waitpid(-1, status, WNOHANG | WUNTRACED)) > 0;) {
        if (child == command && !WIFSTOPPED(*status))
            return true;
        if (child == command && WSTOPSIG(*status) != SIGSTOP)
            raise(SIGSTOP); // so that the shell takes the terminal back
    }
    return false;
}

void relay_next_signal(pid_t command) {
    sigset_t all;
    sigfillset(&all);
    siginfo_t signal;
    if (sigwaitinfo(&all, &signal) > 0 && should_pass_on(&signal, command))
        kill(command, signal.si_signo);
}

int relay_until_exit(pid_t command) {
    int status;
    while (!has_ended(command, &status))
        relay_next_signal(command);
    return status;
}

bool relay_for(pid_t command, uint64_t duration_ns, int *status, bool *was_stopped) {
    sigset_t all;
    sigfillset(&all);
    uint64_t end_ns = clock_ns(CLOCK_MONOTONIC) + duration_ns;
    for (;;) {
        bool is_over = has_ended(command, status); // and then a Ctrl-C may still be pending here
        uint64_t now_ns = clock_ns(CLOCK_MONOTONIC),
                 left_ns = is_over || now_ns > end_ns ? 0 : end_ns - now_ns;
        struct timespec left = ns_timespec(left_ns);
        siginfo_t signal;
        int number = sigtimedwait(&all, &signal, &left); // the lowest first, so before a SIGCHLD
        *was_stopped |= number == SIGINT || number == SIGTERM || number == SIGQUIT;
        if (is_over || (number < 0 && errno == EAGAIN))
            return is_over;
        if (number > 0 && should_pass_on(&signal, command))
            kill(command, number);
    }
}

void relay_exit(int status) {
    if (WIFEXITED(status))
        _exit(WEXITSTATUS(status));
    prctl(PR_SET_DUMPABLE, 0); // or this core would replace the command's
    sigset_t fatal;
    sigemptyset(&fatal);
    sigaddset(&fatal, WTERMSIG(status));
    signal(WTERMSIG(status), SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &fatal, NULL);
    raise(WTERMSIG(status));
    _exit(128 + WTERMSIG(status)); // process 1 cannot signal itself
}
