// Forks when every library's destructors have run, as another thread may while one exits.
#include "tests/hosts/hazard.h"

static void fork_and_dump(int status, void *unused) {
    (void)status, (void)unused;
    pid_t child = fork_child();
    if (child == 0) {
        hold();
        dump("child");
        _exit(0);
    }
    expect_success(child);
}

// The earlier an exit handler is registered, the later it runs.
static void register_handler(void) {
    CHECK(on_exit(fork_and_dump, NULL) == 0);
}
__attribute__((section(".preinit_array"),
               used)) static void (*const first)(void) = register_handler;

int main(void) {}
