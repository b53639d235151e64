// Sends each child the dump signal as it is born, before the profiler's fork handler has run in it.
#include "tests/hosts/hazard.h"

enum { CHILDREN = 5 };

static void signal_self(void) {
    CHECK(!is_profiled() || raise(SIGUSR2) == 0);
}

static void register_early(void) {
    CHECK(pthread_atfork(NULL, NULL, signal_self) == 0);
}
__attribute__((section(".preinit_array"), used)) static void (*const first)(void) = register_early;

int main(void) {
    hold();
    is_profiled(); // the look-up may allocate, which a fork handler this early must not
    for (int i = 0; i < CHILDREN; i++) {
        pid_t child = fork_child();
        if (child == 0)
            exit(0); // waits for the dump
        expect_success(child);
    }
    printf("%d\n", CHILDREN);
}
