// A C program that loads a plugin and calls one function of it.
#include "tests/hosts/hazard.h"

int main(int argc, char **argv) {
    CHECK(argc == 3);
    find_function(open_plugin(argv[1]), argv[2])();
}
