// Has the same libunwind as the profiler step from an unknown address. That checks the frame
// pointer by writing to a pipe, whose descriptors it may have been given by the profiler's
// start-up.
#include "tests/hosts/hazard.h"

#include <libunwind.h>

int main(void) {
    unw_context_t context;
    unw_cursor_t cursor;
    CHECK(close(STDIN_FILENO) == 0 && dup(STDOUT_FILENO) == STDIN_FILENO); // so no read can wait
    CHECK(unw_getcontext(&context) == 0);
#ifdef __x86_64__
    context.uc_mcontext.gregs[REG_RIP] = 0x1234;
    context.uc_mcontext.gregs[REG_RBP] = (greg_t)hold();
#else
    context.uc_mcontext.pc = (uintptr_t)hold(); // here it is the code that is checked
    context.uc_mcontext.regs[29] = context.uc_mcontext.pc;
#endif
    CHECK(unw_init_local(&cursor, &context) == 0);
    unw_step(&cursor);
    CHECK(puts("done") > 0 && fflush(stdout) == 0);
}
