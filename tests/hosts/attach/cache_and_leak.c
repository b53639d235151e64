// A cache that is full before anyone attaches, and goes on replacing its oldest entry. For each
// line that it reads, it replaces a tenth. With an argument it also leaks half as much.
#include "tests/hosts/hazard.h"

enum { ENTRIES = 10000, ENTRY_BYTES = 4000, STEPS = ENTRIES / 10 };

NAMED static void *cache_entry(void) {
    return memset(keep(malloc(ENTRY_BYTES)), 1, ENTRY_BYTES);
}

NAMED static void leak(void) {
    keep(memset(keep(malloc(ENTRY_BYTES / 2)), 1, ENTRY_BYTES / 2));
}

int main(int argc, char **argv) {
    static void *cache[ENTRIES];
    (void)argv;
    for (size_t i = 0; i < ENTRIES; i++)
        cache[i] = cache_entry();
    puts("ready");
    size_t next = 0;
    for (char line[16]; fflush(stdout), fgets(line, sizeof line, stdin); puts("done"))
        for (size_t i = 0; i < STEPS; i++, next = (next + 1) % ENTRIES) {
            free(cache[next]);
            cache[next] = cache_entry();
            if (argc > 1)
                leak();
            if (i % 20 == 0)
                usleep(1000);
        }
}
