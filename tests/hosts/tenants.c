// Holds known amounts under labels, and dumps to before.pb.gz and after.pb.gz. Between the dumps
// one site leaks 20 MiB beside what it already holds, and another replaces all that it has.
// The argument is the MiB that the first site starts with. The memory is never touched.
#define HEAPTALLY_OPTIONAL
#include "heaptally.h"
#include "tests/hosts/host.h"

enum { OBJECT_BYTES = 32768, OBJECTS_PER_MIB = 32, CACHE_ENTRIES = 30 * OBJECTS_PER_MIB };

static void *cache[CACHE_ENTRIES];

NAMED static void hold(const char *tenant, long mebibytes) {
    heaptally_label_push("tenant", tenant);
    for (long i = 0; i < mebibytes * OBJECTS_PER_MIB; i++)
        keep(malloc(OBJECT_BYTES));
    heaptally_label_pop();
}

NAMED static void refill_cache(void) {
    for (int i = 0; i < CACHE_ENTRIES; i++) {
        free(cache[i]);
        cache[i] = keep(malloc(OBJECT_BYTES));
    }
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    hold("acme", strtol(argv[1], NULL, 10));
    refill_cache();
    CHECK(heaptally_dump("before.pb.gz") == 0);
    hold("bolt", 20);
    refill_cache();
    CHECK(heaptally_dump("after.pb.gz") == 0);
}
