// Runs a command that cannot create threads, as under an exhausted limit on tasks.
#include "tests/hosts/hazard.h"
#include "tests/hosts/seccomp.h"

int main(int argc, char **argv) {
    static const int CLONES[] = {SYS_clone, SYS_clone3};
    filter_calls(CLONES, 2, SECCOMP_RET_ERRNO | EAGAIN, SECCOMP_RET_ALLOW);
    CHECK(argc > 1 && execvp(argv[1], argv + 1) == 0);
}
