// Allocates from code with no unwind entry, whose frame pointer is just above its stack, while the
// first thread keeps protecting that page. The stack is a thread's own, or with an argument a
// fiber's.
#include "tests/hosts/hazard.h"

#include <stdatomic.h>
#include <ucontext.h>

enum { STACK_BYTES = 256 << 10 };

void *allocate_with_frame_pointer(void *value);
#ifdef __x86_64__
__asm__(".text; allocate_with_frame_pointer: push %rbp; mov %rdi, %rbp; mov $64, %edi;"
        "call malloc@PLT; pop %rbp; ret");
#else
__asm__(".text; allocate_with_frame_pointer: stp x29, x30, [sp, -16]!; mov x29, x0; mov x0, 64;"
        "bl malloc; ldp x29, x30, [sp], 16; ret");
#endif
__asm__(".type allocate_with_frame_pointer, %function;"
        ".size allocate_with_frame_pointer, . - allocate_with_frame_pointer");

static char *stack;
static atomic_bool is_done;

static void allocate(void) {
    for (int i = 0; i < 100000; i++)
        free(allocate_with_frame_pointer(stack + STACK_BYTES));
    is_done = true;
}

static void *work(void *on_fiber) {
    ucontext_t fiber, own;
    CHECK(getcontext(&fiber) == 0);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_BYTES};
    fiber.uc_link = &own;
    if (on_fiber) {
        makecontext(&fiber, allocate, 0);
        CHECK(swapcontext(&own, &fiber) == 0);
    } else {
        allocate();
    }
    return NULL;
}

int main(int argc, char **argv) {
    stack = map_between_guards(STACK_BYTES + PAGE_BYTES, PROT_READ | PROT_WRITE);
    pthread_attr_t attributes;
    pthread_t thread;
    CHECK(pthread_attr_init(&attributes) == 0);
    CHECK(argc > 1 || pthread_attr_setstack(&attributes, stack, STACK_BYTES) == 0);
    CHECK(pthread_create(&thread, &attributes, work, argv[1]) == 0);
    for (int round = 0; !is_done; round++)
        CHECK(mprotect(stack + STACK_BYTES, PAGE_BYTES, round % 2 ? PROT_READ : PROT_NONE) == 0);
    join_thread(thread);
}
