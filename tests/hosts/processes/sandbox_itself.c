// Installs a seccomp filter on its one thread that kills it for any system call beyond those that
// docs/limits.md lists for malloc and free, and allocates from a new module.
#include "tests/hosts/hazard.h"
#include "tests/hosts/seccomp.h"

int main(int argc, char **argv) {
    CHECK(argc == 2);
    plugin_function *plugin_allocate = find_function(open_plugin(argv[1]), "plugin_allocate");
    printf("%ld thread\n", status_field("Threads"));
    fflush(stdout);
    static const int ALLOWED[] = {SYS_mmap,  SYS_munmap,        SYS_madvise,        SYS_mprotect,
                                  SYS_futex, SYS_clock_gettime, SYS_rt_sigprocmask, SYS_exit_group};
    filter_calls(ALLOWED, sizeof ALLOWED / sizeof *ALLOWED, SECCOMP_RET_ALLOW,
                 SECCOMP_RET_KILL_PROCESS);
    for (int i = 0; i < 20000; i++) // enough to make the profiler's tables grow
        keep(malloc(100));
    plugin_allocate();
    _exit(0);
}
