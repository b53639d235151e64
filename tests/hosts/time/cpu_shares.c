// Computes for so many milliseconds, in three functions whose times it prints.
// With "fork" after that, a child does the smallest.
#include "tests/hosts/time/spend.h"

#include <string.h>
#include <sys/wait.h>

NAMED static int64_t half(void) {
    return burn(5 * MS);
}

NAMED static int64_t third(void) {
    return burn(3 * MS);
}

NAMED static int64_t fifth(void) {
    return burn(2 * MS);
}

// The kernel's copy of the stack ends at the pages of this buffer, which nothing touches.
NAMED static int64_t under_large_frame(void) {
    char buffer[16 << 10];
    keep(buffer);
    return third();
}

static int rounds;

NAMED static void *work(void *total) {
    for (int i = 0; i < rounds; i++)
        *(int64_t *)total += under_large_frame();
    return NULL;
}

int main(int argc, char **argv) {
    CHECK(argc > 1);
    rounds = atoi(argv[1]) / 10;
    bool forks = argc > 2 && strcmp(argv[2], "fork") == 0, is_child = forks && fork() == 0;
    int64_t halves = 0, thirds = 0, fifths = 0;
    for (int i = 0; i < rounds; i++) {
        halves += is_child ? 0 : half();
        fifths += is_child || !forks ? fifth() : 0;
    }
    if (is_child)
        return 0;
    pthread_join(start_named("worker", work, &thirds), NULL);
    wait(NULL);
    printf("{\"half\": %ld, \"third\": %ld, \"fifth\": %ld}\n", halves, thirds, fifths);
    return 0;
}
