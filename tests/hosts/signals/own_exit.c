// Has an _exit of its own, which makes the system call through the C library.
#include "tests/hosts/hazard.h"

#include <sys/syscall.h>

void _exit(int status) {
    for (;;)
        syscall(SYS_exit_group, status);
}

int main(void) {
    hold();
    _exit(0);
}
