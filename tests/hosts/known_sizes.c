// Sites whose totals are known, for comparing with the estimates. The arguments say how many
// allocations each makes, in order.
#include "tests/hosts/host.h"

#define SITE(name, size)                 \
    NAMED static void name(long count) { \
        for (long i = 0; i < count; i++) \
            free(keep(malloc(size)));    \
    }

static const size_t MIXED[] = {16, 4 << 10, 64 << 10, 512 << 10, 8 << 20};

SITE(size_16, 16)
SITE(size_4k, 4 << 10)
SITE(size_64k, 64 << 10)
SITE(size_512k, 512 << 10)
SITE(size_8m, 8 << 20)
SITE(size_mixed, MIXED[i % 5])

int main(int argc, char **argv) {
    void (*sites[])(long) = {size_16, size_4k, size_64k, size_512k, size_8m, size_mixed};
    for (int i = 0; i < 6 && i + 1 < argc; i++)
        sites[i](strtol(argv[i + 1], NULL, 10));
}
