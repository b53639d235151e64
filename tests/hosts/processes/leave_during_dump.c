// Children leave by "exit", "_exit" or "exec" at various moments of dumps that never let up.
#include "tests/hosts/hazard.h"

enum { CHILDREN = 10 };

NAMED static void branch(int levels) {
    if (levels == 0) {
        keep(malloc(256 << 10));
        return;
    }
    branch(levels - 1);
    branch(levels - 1);
}

static void *dump_for_ever(void *unused) {
    while (is_profiled()) {
        kill(getpid(), SIGUSR2);
        dump(NULL);
    }
    return unused;
}

static void leave(const char *way, int delay_us) {
    start_thread(dump_for_ever, NULL);
    dump_by_signal(SIGUSR2, ".");
    usleep(delay_us);
    if (strcmp(way, "exit") == 0)
        exit(0);
    if (strcmp(way, "_exit") == 0)
        _exit(0);
    // A dump signal that is still pending must not end the new program.
    CHECK(signal(SIGUSR2, SIG_IGN) != SIG_ERR && execl("/bin/true", "true", NULL) == 0);
}

int main(int argc, char **argv) {
    CHECK(argc == 2 && unsetenv("LD_PRELOAD") == 0);
    hold();
    branch(8);
    for (int i = 0; i < CHILDREN; i++) {
        pid_t child = fork_child();
        if (child == 0)
            leave(argv[1], 300 * i);
        expect_success(child);
    }
    printf("%d\n", CHILDREN);
}
