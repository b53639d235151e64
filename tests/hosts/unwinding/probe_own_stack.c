// Allocates from deep in the stack, in the first thread and then in another. After the first few
// times, the call with which the profiler asks whether a page is readable fails.
#include "tests/hosts/hazard.h"
#include "tests/hosts/seccomp.h"

NAMED static void allocate_deep(void) {
    char frame[8 * PAGE_BYTES];
    explicit_bzero(frame, sizeof frame);
    hold();
}

NAMED static void *allocate_twice(void *unused) {
    for (volatile int round = 0; round < 2; round++) {
        allocate_deep();
        if (round == 0)
            filter_calls((int[]){SYS_futex}, 1, SECCOMP_RET_ERRNO | EFAULT, SECCOMP_RET_ALLOW);
    }
    return unused;
}

int main(void) {
    join_thread(start_thread(allocate_twice, NULL));
    allocate_twice(NULL);
    raise(SIGKILL); // which leaves the ledger, and waits for nothing
}
