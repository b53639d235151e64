// usage: scattered_list COUNT. Holds a list whose nodes are linked in a random order, and loses the
// array that it shuffled them in, so that a scan needs its later passes. It then waits.
#include "tests/bench/workloads/workload.h"

#include <unistd.h>

void *volatile g_list;

__attribute__((noinline)) static void make_list(size_t count) {
    void **volatile *nodes = calloc(count, sizeof *nodes);
    uint64_t random = 1;
    for (size_t i = 0; i < count; i++) {
        random = next_random(random);
        size_t place = (random >> 32) % (i + 1);
        nodes[i] = nodes[place];
        nodes[place] = calloc(1, 32);
    }
    for (size_t i = 0; i < count; i++) {
        *nodes[i] = g_list;
        g_list = nodes[i];
        nodes[i] = NULL;
    }
}

int main(int argc, char **argv) {
    make_list(argc > 1 ? strtoul(argv[1], NULL, 10) : 1);
    puts("ready");
    fflush(stdout);
    pause();
}
