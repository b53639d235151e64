// The plainest host, for tests where the hazard lies in how it is built or started.
#include "tests/hosts/host.h"

NAMED static void hold(void) {
    CHECK(keep(malloc(16 << 20)));
}

int main(void) {
    hold();
    puts("done");
}
