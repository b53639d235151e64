// A parent allocates and forks four workers, which each allocate more and exit normally.
#include "tests/hosts/host.h"

#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WORKERS = 4, OBJECTS = 2000, OBJECT_BYTES = 1000 };

NAMED static void before_fork(void) {
    for (int i = 0; i < OBJECTS; i++)
        keep(malloc(OBJECT_BYTES));
}

NAMED static void in_worker(void) {
    for (int i = 0; i < OBJECTS; i++)
        keep(malloc(OBJECT_BYTES));
}

// Two functions that call each other, for formats that cannot show a whole stack.
NAMED static void pong(int depth);

NAMED static void ping(int depth) {
    keep(malloc(OBJECT_BYTES));
    if (depth > 0)
        pong(depth);
}

NAMED static void pong(int depth) {
    ping(depth - 1);
}

int main(void) {
    before_fork();
    ping(3);
    for (int i = 0; i < WORKERS; i++) {
        pid_t worker = fork();
        if (worker == 0) {
            in_worker();
            return 0;
        }
        int status;
        CHECK(waitpid(worker, &status, 0) == worker && status == 0);
    }
    syscall(SYS_exit, 0); // so that only the workers dump
}
