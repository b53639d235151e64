// A library whose constructor, which runs before the profiler's, registers exit handlers.
#include "tests/hosts/hazard.h"

static void on_plain_exit(int status, void *unused) {
    (void)unused;
    printf("the library saw status %d\n", status);
}

static void on_quick_exit(void) {
    CHECK(write(STDOUT_FILENO, "the library saw a quick exit\n", 29) == 29);
}

__attribute__((constructor)) static void register_handlers(void) {
    CHECK(on_exit(on_plain_exit, NULL) == 0 && at_quick_exit(on_quick_exit) == 0);
}
