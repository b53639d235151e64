// A master holds one block and forks workers, of which the nth holds n more. All answer the signal.
#include "tests/hosts/hazard.h"

enum { WORKERS = 4 };

NAMED static void work(int blocks) {
    for (int i = 0; i < blocks; i++)
        hold();
    dump_by_signal(SIGUSR2, ".");
    dump_by_signal(SIGUSR2, ".");
    _exit(0);
}

int main(void) {
    hold();
    pid_t workers[WORKERS];
    for (int i = 0; i < WORKERS; i++)
        if ((workers[i] = fork_child()) == 0)
            work(i + 1);
    for (int i = 0; i < WORKERS; i++)
        expect_success(workers[i]);
    dump_by_signal(SIGUSR2, ".");
    dump_by_signal(SIGUSR2, ".");
    puts("done");
}
