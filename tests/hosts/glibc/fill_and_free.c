// usage: fill_and_free ROUNDS COUNT SIZE. Records what stays resident afterwards, and the page
// faults of the last round, which show whether the memory of the round before was reused.
#include "tests/hosts/hazard.h"

#include <sys/resource.h>

static long faults(void) {
    struct rusage usage;
    CHECK(getrusage(RUSAGE_SELF, &usage) == 0);
    return usage.ru_minflt;
}

int main(int argc, char **argv) {
    CHECK(argc == 4);
    long rounds = strtol(argv[1], NULL, 10), before = 0;
    size_t count = strtoul(argv[2], NULL, 10), size = strtoul(argv[3], NULL, 10);
    for (long round = 0; round < rounds; round++) {
        before = faults();
        void *list = NULL;
        for (size_t i = 0; i < count; i++) {
            void **block = keep(memset(malloc(size), 1, size));
            *block = list;
            list = block;
        }
        for (void *next; list; list = next) {
            next = *(void **)list;
            free(list);
        }
    }
    record("faults", faults() - before);
    record("resident_kib", status_field("VmRSS"));
}
