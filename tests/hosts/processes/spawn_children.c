// Starts children in every way. Each prints the signals that it finds blocked, ignored or handled.
#include "tests/hosts/hazard.h"

#include <spawn.h>

static void print_signals(const char *way) {
    sigset_t blocked;
    CHECK(sigprocmask(SIG_BLOCK, NULL, &blocked) == 0);
    printf("%s:", way);
    for (int number = 1; number <= SIGRTMAX; number++) {
        struct sigaction action;
        if (sigismember(&blocked, number))
            printf(" blocks %d", number);
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_DFL)
            printf(" %s %d", action.sa_handler == SIG_IGN ? "ignores" : "handles", number);
    }
    putchar('\n');
}

static void start_children(char *program) {
    pid_t child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork): it is under test
    if (child == 0) {
        execl(program, program, "vfork", NULL);
        _exit(1);
    }
    expect_success(child);

    if ((child = fork_child()) == 0)
        CHECK(execl(program, program, "fork", NULL) == 0);
    expect_success(child);

    char *arguments[] = {program, "posix_spawn", NULL};
    CHECK(posix_spawn(&child, program, NULL, NULL, arguments, environ) == 0);
    expect_success(child);

    CHECK(setenv("PROGRAM", program, 1) == 0 && system("exec \"$PROGRAM\" system") == 0);
}

int main(int argc, char **argv) {
    if (argc == 2) {
        print_signals(argv[1]);
        return 0;
    }
    hold();
    CHECK(unsetenv("LD_PRELOAD") == 0);
    start_children(argv[0]);

    sigset_t some;
    sigemptyset(&some);
    sigaddset(&some, SIGUSR2);
    sigaddset(&some, SIGHUP);
    CHECK(sigprocmask(SIG_BLOCK, &some, NULL) == 0 && signal(SIGPIPE, SIG_IGN) != SIG_ERR);
    start_children(argv[0]);
}
