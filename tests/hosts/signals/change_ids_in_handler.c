// A signal handler calls setuid, which POSIX allows, while main allocates, calls setuid itself and
// asks for dumps.
#include "tests/hosts/hazard.h"

#include <sys/time.h>

static volatile sig_atomic_t changes;

static void change_id(int number) {
    (void)number;
    changes += setuid(getuid()) == 0;
}

int main(void) {
    hold();
    signal(SIGALRM, change_id);
    for (int round = 0; changes < 200; round++) {
        ualarm(1 + round % 300, 0);
        churn(100);
        CHECK(setuid(getuid()) == 0);
        CHECK(round % 20 || !is_profiled() || kill(getpid(), SIGUSR2) == 0);
    }
    dump_by_signal(SIGUSR2, ".");
}
