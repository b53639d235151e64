// Runs a command as a container's seccomp profile would, with perf events forbidden.
#include "tests/hosts/seccomp.h"

#include <errno.h>
#include <unistd.h>

int main(int argc, char **argv) {
    CHECK(argc > 1);
    filter_calls((int[]){SYS_perf_event_open}, 1, SECCOMP_RET_ERRNO | EPERM, SECCOMP_RET_ALLOW);
    return execv(argv[1], argv + 1);
}
