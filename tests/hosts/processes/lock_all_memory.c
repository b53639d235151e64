// Locks all its memory, present and future, and records how much is resident then.
#include "tests/hosts/hazard.h"

int main(void) {
    puts(mlockall(MCL_CURRENT | MCL_FUTURE) == 0 ? "locked" : "refused");
    churn(1000);
    hold();
    dump_by_signal(SIGUSR2, ".");
    record("resident_kib", status_field("VmRSS"));
}
