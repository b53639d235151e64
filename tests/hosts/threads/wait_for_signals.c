// Blocks every signal, and collects with sigwait each that it sends itself, bar the dump signal.
#include "tests/hosts/hazard.h"

int main(void) {
    sigset_t all;
    sigfillset(&all);
    CHECK(sigprocmask(SIG_SETMASK, &all, NULL) == 0);
    hold();
    dump_by_signal(SIGUSR2, ".");
    for (int number = 1; number <= SIGRTMAX; number++) {
        if (number == SIGUSR2 || number == SIGKILL || number == SIGSTOP ||
            !sigismember(&all, number))
            continue;
        sigset_t one;
        sigemptyset(&one);
        sigaddset(&one, number);
        int taken;
        CHECK(kill(getpid(), number) == 0);
        usleep(200);
        CHECK(sigwait(&one, &taken) == 0);
        printf("%d ", taken);
    }
    hold();
    dump_by_signal(SIGUSR2, ".");
}
