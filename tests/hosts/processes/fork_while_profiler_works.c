// Has one thread, so its children may use all of libc. It forks while the profiler's own thread is
// busy, and each child takes locks that a dump could have held at that moment.
#include "tests/hosts/hazard.h"

#include <link.h>
#include <locale.h>
#include <time.h>

enum { CHILDREN = 300 };

static int stop_at_once(struct dl_phdr_info *module, size_t size, void *unused) {
    (void)module, (void)size, (void)unused;
    return 1;
}

static void use_libc_locks(void) {
    CHECK(localtime(&(time_t){0}) && setlocale(LC_ALL, "C.UTF-8"));
    CHECK(setenv("IN_CHILD", "1", 1) == 0 && fflush(NULL) == 0);
    dl_iterate_phdr(stop_at_once, NULL);
}

int main(void) {
    hold();
    for (int i = 0; i < CHILDREN; i++) {
        CHECK(!is_profiled() || kill(getpid(), SIGUSR2) == 0);
        usleep(i);
        pid_t child = fork_child();
        if (child == 0) {
            use_libc_locks();
            _exit(0);
        }
        expect_success(child);
    }
    puts("done");
}
