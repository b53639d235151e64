// Blocks signals in several ways, and says whether the dump signal stays pending and how many
// threads it has.
#include "tests/hosts/hazard.h"

static sigset_t all, none, only_dump_signal;

static void set_mask(int how, const sigset_t *signals) {
    CHECK(sigprocmask(how, signals, NULL) == 0);
}

static void await_one_thread(void) {
    while (status_field("Threads") > 1)
        usleep(1000);
}

// With the signal blocked by name, even a time in which everything is blocked must leave it
// pending.
static void block_by_name(void) {
    sigset_t before, pending;
    set_mask(SIG_BLOCK, &only_dump_signal);
    CHECK(kill(getpid(), SIGUSR2) == 0);
    CHECK(pthread_sigmask(SIG_BLOCK, &all, &before) == 0);
    usleep(50000); // gives a thread of the profiler's the time to take it
    set_mask(SIG_SETMASK, &before);
    CHECK(sigpending(&pending) == 0 && sigismember(&pending, SIGUSR2));
    int taken;
    CHECK(sigwait(&only_dump_signal, &taken) == 0 && taken == SIGUSR2);
}

static void block_around_forks(void) {
    for (int i = 0; i < 8; i++) {
        set_mask(SIG_SETMASK, &all);
        pid_t child = fork_child();
        set_mask(SIG_SETMASK, &none);
        CHECK(status_field("Threads") == 1);
        if (child == 0)
            _exit(0);
        expect_success(child);
    }
}

static void *outlive_first_thread(void *unused) {
    dump_by_signal(SIGUSR2, ".");
    return unused;
}

static void block_for_good(char **argv) {
    CHECK(pthread_sigmask(SIG_BLOCK, &all, NULL) == 0);
    dump_by_signal(SIGUSR2, ".");
    CHECK(setgid(getgid()) == 0);
    dump_by_signal(SIGUSR2, ".");
    pid_t child = fork_child();
    if (child == 0) {
        dump_by_signal(SIGUSR2, ".");
        execl(argv[0], argv[0], "inherited", NULL);
    }
    expect_success(child);
    start_thread(outlive_first_thread, NULL);
    pthread_exit(NULL);
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    sigfillset(&all);
    sigaddset(&only_dump_signal, SIGUSR2);
    hold();
    if (strcmp(argv[1], "by_name") == 0) {
        block_by_name();
    } else if (strcmp(argv[1], "inherited") == 0) {
        dump_by_signal(SIGUSR2, ".");
        await_one_thread();
    } else {
        block_around_forks();
        block_for_good(argv);
    }
}
