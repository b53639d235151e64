// Allocates 10,000 calls deep.
#include "tests/hosts/hazard.h"

NAMED static void descend(int levels) {
    if (levels)
        descend(levels - 1);
    else
        hold();
}

int main(void) {
    descend(10000);
    puts("done");
}
