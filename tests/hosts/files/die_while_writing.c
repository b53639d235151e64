// Has the kernel kill it at the first write of a dump.
#include "tests/hosts/hazard.h"
#include "tests/hosts/seccomp.h"

int main(void) {
    hold();
    filter_calls((int[]){SYS_write}, 1, SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW);
    dump(NULL);
}
