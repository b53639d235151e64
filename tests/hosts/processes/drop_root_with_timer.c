// Gives up root, and checks that no thread of the process has kept it.
#include "tests/hosts/hazard.h"

#include <sys/stat.h>
#include <sys/syscall.h>

enum { NOBODY = 65534 };

static void check_every_thread(const char *wanted_line) {
    glob_t threads;
    CHECK(glob("/proc/self/task/*/status", 0, NULL, &threads) == 0);
    CHECK(threads.gl_pathc >= 1U + is_profiled());
    for (size_t i = 0; i < threads.gl_pathc; i++) {
        FILE *status = fopen(threads.gl_pathv[i], "re");
        for (char line[256]; status && fgets(line, sizeof line, status);)
            CHECK(strncmp(line, wanted_line, 4) != 0 || strcmp(line, wanted_line) == 0);
    }
}

int main(void) {
    hold();
    CHECK(chmod(".", 0777) == 0);
    CHECK(syscall(SYS_setresgid, NOBODY, NOBODY, NOBODY) == 0);
    check_every_thread("Gid:\t65534\t65534\t65534\t65534\n");
    CHECK(setuid(NOBODY) == 0);
    check_every_thread("Uid:\t65534\t65534\t65534\t65534\n");
    dump_by_signal(SIGUSR2, ".");
}
