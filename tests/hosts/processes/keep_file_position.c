// Forks children that call exit, which rewinds every stdio stream to where its reader has got. A
// stream of the profiler's would take this program's file with it, if they had the same number.
#include "tests/hosts/hazard.h"

#include <fcntl.h>
#include <time.h>

enum { POSITION = 1 << 20, FORKING_MS = 700 };

static long now_ms(void) {
    struct timespec now;
    CHECK(clock_gettime(CLOCK_MONOTONIC, &now) == 0);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

int main(void) {
    int file = open("file", O_RDWR | O_CREAT, 0600);
    CHECK(file == STDERR_FILENO + 1 && lseek(file, POSITION, SEEK_SET) == POSITION);
    for (long start_ms = now_ms(); now_ms() - start_ms < FORKING_MS;) {
        pid_t child = fork_child();
        if (child == 0)
            exit(0);
        expect_success(child);
    }
    printf("moved by %ld\n", (long)lseek(file, 0, SEEK_CUR) - POSITION);
}
