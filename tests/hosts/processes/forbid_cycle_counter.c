// forbid_cycle_counter strict|tsc: frees a block after making the fine clock fatal to read.
#include "tests/hosts/hazard.h"

#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

int main(int argc, char **argv) {
    CHECK(argc == 2);
    bool is_strict = strcmp(argv[1], "strict") == 0;
    void *block = keep(malloc(100));
    if (is_strict)
        CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
    else
        CHECK(prctl(PR_SET_TSC, PR_TSC_SIGSEGV) == 0);
    free(block);
    CHECK(write(STDOUT_FILENO, "survived\n", 9) == 9);
    if (is_strict)
        syscall(SYS_exit, 0);
}
