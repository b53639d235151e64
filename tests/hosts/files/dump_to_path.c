// Dumps to the path given, or to the next name of HEAPTALLY_OUT, and records the error.
#include "tests/hosts/hazard.h"

int main(int argc, char **argv) {
    hold();
    record("errno", heaptally_dump(argc > 1 ? argv[1] : NULL) == 0 ? 0 : errno);
    puts("done");
}
