// Has the smallest signal stack that the kernel accepts, just above a page that cannot be written.
// With an argument it then dies of SIGTERM.
#include "tests/hosts/hazard.h"

#include <sys/syscall.h>

// As the kernel has it, whatever the C library shows.
static bool dump_handler_uses_signal_stack(void) {
    unsigned long action[4];
    CHECK(syscall(SYS_rt_sigaction, SIGUSR2, NULL, action, sizeof(long)) == 0);
    return action[1] & SA_ONSTACK;
}

int main(int argc, char **argv) {
    (void)argv;
    hold();
    stack_t stack = {map_between_guards(16 * PAGE_BYTES, PROT_READ | PROT_WRITE), 0, 1024};
    while (sigaltstack(&stack, NULL) != 0)
        stack.ss_size += 1024;
    dump_by_signal(SIGUSR2, ".");
    if (argc > 1)
        raise(SIGTERM);
    stack.ss_size = 16 * PAGE_BYTES;
    CHECK(sigaltstack(&stack, NULL) == 0);
    CHECK(!is_profiled() || dump_handler_uses_signal_stack());
    dump_by_signal(SIGUSR2, ".");
}
