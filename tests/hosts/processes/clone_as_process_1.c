// As process 1, makes a child that is process 1 of another namespace, as bubblewrap does. The child
// changes its group and exits, and must leave its parent's thread and ledger file alone.
#include "tests/hosts/hazard.h"

#include <sched.h>
#include <sys/syscall.h>

int main(void) {
    CHECK(getpid() == 1);
    hold();
    size_t ledger_files = count_files("*.ledger");
    long child = syscall(SYS_clone, CLONE_NEWPID | SIGCHLD, 0, 0, 0, 0);
    if (child == 0)
        _exit(setgid(getgid()));
    expect_success((pid_t)child);
    CHECK(count_files("*.ledger") == ledger_files);
}
