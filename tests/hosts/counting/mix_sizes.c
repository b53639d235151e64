// One call site allocates 16 B and 16 MiB. Two others take turns, adding up to the default rate.
#include "tests/hosts/hazard.h"

enum { RATE_BYTES = 512 << 10, SHORT_BYTES = 32 << 10, TURNS = 20000 };

NAMED static void allocate_any_size(size_t bytes) {
    free(keep(malloc(bytes)));
}

NAMED static void take_short_turn(void) {
    free(keep(malloc(SHORT_BYTES)));
}

NAMED static void take_long_turn(void) {
    free(keep(malloc(RATE_BYTES - SHORT_BYTES)));
}

int main(void) {
    for (volatile int i = 0; i < 4 << 20; i++)
        allocate_any_size(i % (1 << 20) ? 16 : SURE_BYTES);
    for (int i = 0; i < TURNS; i++) {
        take_short_turn();
        take_long_turn();
    }
    puts("done");
}
