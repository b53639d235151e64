// Calls a function on another stack, and its unwind entry does not tell of the switch. So a walk
// goes on past the top of that stack, into memory that is readable at first and then is not.
#include "tests/hosts/hazard.h"

enum { STACK_BYTES = 64 * PAGE_BYTES };

static char *neighbour;
static const char *way;

NAMED static void work(void) {
    free(hold());
    CHECK((strcmp(way, "unmap") == 0 ? munmap(neighbour, STACK_BYTES)
                                     : mprotect(neighbour, STACK_BYTES, PROT_NONE)) == 0);
    hold();
}

NAMED static void call_on_stack(char *top, void (*function)(void)) {
#ifdef __x86_64__
    __asm__ volatile("mov %%rsp, %%rbx; mov %0, %%rsp; call *%1; mov %%rbx, %%rsp"
                     : "+D"(top), "+S"(function)
                     :
                     : "rbx", "rax", "rcx", "rdx", "r8", "r9", "r10", "r11", "memory");
#else
    __asm__ volatile("mov x19, sp; mov sp, %0; blr %1; mov sp, x19"
                     :
                     : "r"(top), "r"(function)
                     : "x19", "x30", "memory");
#endif
}

static void *switch_stacks(void *stack) {
    call_on_stack((char *)stack + STACK_BYTES, work);
    return NULL;
}

// In a thread, the thread's own stack lies right above the neighbour, with no guard between.
int main(int argc, char **argv) {
    CHECK(argc == 3);
    way = argv[1];
    char *stack = map_between_guards(4 * STACK_BYTES, PROT_READ | PROT_WRITE);
    neighbour = stack + STACK_BYTES;
    if (strcmp(argv[2], "thread") == 0) {
        pthread_attr_t attributes;
        pthread_t thread;
        CHECK(pthread_attr_init(&attributes) == 0 &&
              pthread_attr_setstack(&attributes, neighbour + STACK_BYTES, 2 * STACK_BYTES) == 0 &&
              pthread_create(&thread, &attributes, switch_stacks, stack) == 0);
        join_thread(thread);
    } else {
        switch_stacks(stack);
    }
    puts("done");
}
