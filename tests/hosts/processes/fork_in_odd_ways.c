// Has fork handlers that allocate, registered before and after the profiler's. It also makes
// children that no handler hears of, and changes user in a vfork child, as shells and runtimes do.
#include "tests/hosts/hazard.h"

static void *inherited;

NAMED static void allocate_in_handler(void) {
    free(hold());
}

static void register_handlers(void) {
    CHECK(pthread_atfork(allocate_in_handler, allocate_in_handler, allocate_in_handler) == 0);
}

static void register_early(void) {
    free(keep(malloc(1))); // or jemalloc's own handlers would come later, and hold its locks
    register_handlers();
}
__attribute__((section(".preinit_array"), used)) static void (*const first)(void) = register_early;

NAMED static void finish_child(pid_t child) {
    if (child == 0) {
        free(inherited);
        hold();
        CHECK(setgid(getgid()) == 0);
        _exit(0);
    }
    expect_success(child);
}

int main(void) {
    inherited = hold();
    register_handlers();
    finish_child(fork());
    finish_child(_Fork());
    for (int i = 0; i < 20; i++) {
        CHECK(setgid(getgid()) == 0); // so that the profiler's thread is just starting again
        finish_child(_Fork());
    }
    pid_t child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork): it is under test
    if (child == 0)
        _exit(setuid(getuid())); // NOLINT(clang-analyzer-unix.Vfork)
    expect_success(child);
    dump_by_signal(SIGUSR2, ".");
    puts("done");
}
