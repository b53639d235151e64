// A library whose constructor registers so many handlers that glibc must allocate while it holds
// their list. That is then the process's first malloc. REGISTER is the call.
#include "tests/hosts/hazard.h"

#ifndef REGISTER
#define REGISTER atexit(allocate)
#endif

static void allocate(void) {
    churn(12);
}

__attribute__((constructor)) static void start_early(void) {
    for (int i = 0; i < 100; i++)
        CHECK(REGISTER == 0);
    pid_t child = fork_child();
    if (child == 0)
        _exit(0);
    expect_success(child);
}
