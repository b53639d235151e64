// Blocks every signal and then waits, without allocating, for SIGUSR1 in the way that it is told.
#include "tests/hosts/hazard.h"

#include <sys/signalfd.h>
#include <time.h>

static double now_s(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

// Dump signals must neither end the wait early nor make it start again for ever.
static int wait_twice_with_limit(const sigset_t *awaited) {
    siginfo_t signal;
    int number = sigtimedwait(awaited, &signal, &(struct timespec){.tv_sec = 1000});
    CHECK(signal.si_signo == number && signal.si_pid == getppid());
    double start_s = now_s();
    CHECK(sigtimedwait(awaited, NULL, &(struct timespec){.tv_nsec = 300000000}) < 0);
    CHECK(errno == EAGAIN && now_s() - start_s >= 0.3);
    return number;
}

static int wait_by(const char *way, const sigset_t *awaited) {
    int number = 0;
    struct signalfd_siginfo signal;
    if (strcmp(way, "sigwaitinfo") == 0)
        return sigwaitinfo(awaited, NULL);
    if (strcmp(way, "sigtimedwait") == 0)
        return wait_twice_with_limit(awaited);
    if (strcmp(way, "sigwait") == 0)
        return sigwait(awaited, &number) == 0 ? number : -1;
    CHECK(read(signalfd(-1, awaited, 0), &signal, sizeof signal) == sizeof signal);
    return (int)signal.ssi_signo;
}

int main(int argc, char **argv) {
    CHECK(argc >= 2);
    sigset_t all, awaited;
    sigfillset(&all);
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGUSR1);
    if (argc > 2)
        sigaddset(&awaited, SIGUSR2);
    CHECK(sigprocmask(SIG_BLOCK, &all, NULL) == 0);
    hold();
    printf("%ld\n", status_field("Threads"));
    fflush(stdout);
    printf("%s\n", sigabbrev_np(wait_by(argv[1], &awaited)));
}
