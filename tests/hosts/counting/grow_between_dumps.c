// Holds a steady 256 MiB in small blocks, and leaks 64 MiB for each argument.
#include "tests/hosts/hazard.h"

enum { BLOCK_BYTES = 32 << 10 };

NAMED static void stay_steady(void) {
    for (int i = 0; i < 8192; i++)
        keep(malloc(BLOCK_BYTES));
}

NAMED static void leak(void) {
    for (int i = 0; i < 2048; i++)
        keep(malloc(BLOCK_BYTES));
}

int main(int argc, char **argv) {
    (void)argv;
    stay_steady();
    dump("first");
    heaptally_set_rate(64 << 10);
    for (int i = 1; i < argc; i++)
        leak();
    dump("second");
    puts("done");
}
