// Allocates from deep in the stack, in the first thread, in another, and on a fiber. After the
// first few times, the call with which the profiler asks whether a page is readable fails.
#include "tests/hosts/hazard.h"
#include "tests/hosts/seccomp.h"

#include <ucontext.h>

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

static void on_fiber(void) {
    allocate_twice(NULL);
}

static void *run_fiber(void *unused) {
    enum { STACK_BYTES = 64 * PAGE_BYTES };
    ucontext_t fiber, own;
    CHECK(getcontext(&fiber) == 0);
    fiber.uc_stack = (stack_t){.ss_sp = map_between_guards(STACK_BYTES, PROT_READ | PROT_WRITE),
                               .ss_size = STACK_BYTES};
    fiber.uc_link = &own;
    makecontext(&fiber, on_fiber, 0);
    CHECK(swapcontext(&own, &fiber) == 0);
    return unused;
}

int main(void) {
    join_thread(start_thread(run_fiber, NULL));
    join_thread(start_thread(allocate_twice, NULL));
    allocate_twice(NULL);
    raise(SIGKILL); // which leaves the ledger, and waits for nothing
}
