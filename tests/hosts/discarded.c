// With --gc-sections the linker drops `unused`, and leaves its line table at address 0, where it is
// long enough to lie over the code that is kept.
#include "tests/hosts/host.h"

#define TIMES_8(code) code code code code code code code code

volatile int sink;

void unused(void) {
    TIMES_8(TIMES_8(TIMES_8(TIMES_8(sink = 1; sink = 2; sink = 3;))))
}

NAMED static void kept(void) {
    keep(malloc(1000));
}

int main(void) {
    kept();
    return 0;
}
