// large_buffers [frame=BYTES] [fiber=1]: the dearest work for a sampler. It allocates and frees a
// buffer that is nearly always sampled and never touched, from a stack as deep as is recorded.
#include "workload.h"

#include <alloca.h>
#include <ucontext.h>

enum { FRAMES = 120, BUFFER_BYTES = 2 << 20, FIBER_BYTES = 8 << 20 };
static long frame_bytes, iterations;

NAMED static void churn(long count) {
    for (long i = 0; i < count; i++)
        free(keep(malloc(BUFFER_BYTES)));
}

NAMED static void sink(long frames) {
    keep(alloca(frame_bytes));
    if (frames > 1) {
        sink(frames - 1);
        return;
    }
    churn(iterations / 4);
    double started_ns = now_ns();
    churn(iterations);
    report("ns", (now_ns() - started_ns) / (double)iterations);
}

NAMED static void work(void) {
    sink(FRAMES);
}

int main(int argc, char **argv) {
    (void)argc;
    frame_bytes = argument(argv, "frame", 64);
    iterations = argument(argv, "iterations", 1000);
    if (!argument(argv, "fiber", 0)) {
        work();
        return 0;
    }
    static char stack[FIBER_BYTES];
    ucontext_t home, fiber;
    CHECK(getcontext(&fiber) == 0);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    fiber.uc_link = &home;
    makecontext(&fiber, work, 0);
    CHECK(swapcontext(&home, &fiber) == 0);
}
