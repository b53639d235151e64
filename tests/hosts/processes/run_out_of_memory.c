// Keeps allocating until it is refused, takes the last free pages too, and then ends as it is told.
// With a second argument it sets its own limit on address space first, in MiB.
#include "tests/hosts/hazard.h"

#include <sys/resource.h>

NAMED static long hoard(void) {
    long count = 0;
    while (keep(malloc(1000)))
        count++;
    while (mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) !=
           MAP_FAILED) {
    }
    return count;
}

int main(int argc, char **argv) {
    rlim_t limit = argc > 2 ? strtoul(argv[2], NULL, 10) << 20 : 0;
    CHECK(!limit || setrlimit(RLIMIT_AS, &(struct rlimit){limit, limit}) == 0);
    puts("starting");
    printf("%ld\n", hoard() * 1000);
    fflush(stdout);
    if (strcmp(argv[1], "signal") == 0)
        raise(SIGUSR2);
    if (strcmp(argv[1], "abort") == 0)
        abort();
}
