// Allocates on fibers, on a signal stack, and on a thread with the smallest stack there is.
#include "tests/hosts/hazard.h"

#include <limits.h>
#include <ucontext.h>

enum { FIBER_BYTES = 16 << 10, OWN_FRAME_BYTES = 2 << 10 };

NAMED static void on_fiber(void) {
    hold();
}

// Each fiber's stack is unmapped afterwards, so what was readable a moment ago no longer is.
static void run_fiber(void) {
    ucontext_t caller, fiber;
    CHECK(getcontext(&fiber) == 0);
    fiber.uc_stack.ss_sp = map_between_guards(FIBER_BYTES, PROT_READ | PROT_WRITE);
    fiber.uc_stack.ss_size = FIBER_BYTES;
    fiber.uc_link = &caller;
    makecontext(&fiber, on_fiber, 0);
    CHECK(swapcontext(&caller, &fiber) == 0 && munmap(fiber.uc_stack.ss_sp, FIBER_BYTES) == 0);
}

NAMED static void on_signal_stack(int number) {
    (void)number;
    hold();
}

NAMED static void raise_signal(void) {
    stack_t stack = {.ss_size = (SIGSTKSZ + PAGE_BYTES - 1) & -PAGE_BYTES};
    stack.ss_sp = map_between_guards(stack.ss_size, PROT_READ | PROT_WRITE);
    struct sigaction action = {.sa_handler = on_signal_stack, .sa_flags = SA_ONSTACK};
    CHECK(sigaltstack(&stack, NULL) == 0 && sigaction(SIGUSR1, &action, NULL) == 0);
    CHECK(raise(SIGUSR1) == 0);
}

NAMED static void *on_smallest_thread(void *unused) {
    char own_frames[OWN_FRAME_BYTES];
    keep(own_frames);
    hold();
    dump("on_smallest_thread");
    return unused;
}

static void run_smallest_thread(void) {
    pthread_attr_t attributes;
    pthread_t thread;
    CHECK(pthread_attr_init(&attributes) == 0);
    CHECK(pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN) == 0);
    CHECK(pthread_create(&thread, &attributes, on_smallest_thread, NULL) == 0);
    join_thread(thread);
}

int main(void) {
    dump("first"); // looking the function up takes much stack
    run_smallest_thread();
    for (int i = 0; i < 3; i++)
        run_fiber();
    raise_signal();
    puts("done");
}
