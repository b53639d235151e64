// Fills the heap with blocks that it writes to and frees them all, again and again. It reports the
// processor time, and what is resident when it has been idle for a while.
#include "workload.h"

#include <unistd.h>

int main(int argc, char **argv) {
    (void)argc;
    long count = argument(argv, "count", 1), size = argument(argv, "size", 1000);
    void **blocks = malloc(count * sizeof *blocks);
    for (long round = argument(argv, "rounds", 1); round > 0; round--) {
        for (long i = 0; i < count; i++)
            blocks[i] = keep(memset(malloc(size), 1, size));
        for (long i = 0; i < count; i++)
            free(blocks[i]);
    }
    free(blocks);
    report("ns", (double)clock() * 1e9 / CLOCKS_PER_SEC);
    sleep(argument(argv, "idle_seconds", 0));
    report("resident_bytes", proc_bytes("/proc/self/status", "VmRSS:"));
}
