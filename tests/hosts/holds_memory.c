// Holds 1,000 more bytes for each line of input, in a stack as deep as its argument says.
#include "tests/hosts/host.h"

NAMED static void hold(long depth) {
    if (depth > 1)
        hold(depth - 1);
    else
        keep(malloc(1000));
}

int main(int argc, char **argv) {
    do {
        hold(argc > 1 ? strtol(argv[1], NULL, 10) : 1);
        pause_at("holding");
    } while (!feof(stdin));
}
