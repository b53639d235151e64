// Allocates through 10,000 dump signals, with one more block held before the last, then waits for
// the end of its input.
#include "tests/hosts/hazard.h"

enum { SIGNALS = 10000 };

int main(void) {
    if (!is_profiled())
        signal(SIGUSR2, SIG_IGN);
    for (int i = 1; i <= SIGNALS; i++) {
        churn(12);
        if (i == SIGNALS)
            hold();
        CHECK(kill(getpid(), SIGUSR2) == 0);
    }
    pause_at("sent");
}
