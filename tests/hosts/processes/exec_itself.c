// Holds one block for each word of its command line, dumps, and runs itself with one word fewer.
#include "tests/hosts/hazard.h"

int main(int argc, char **argv) {
    for (int i = 0; i < argc; i++)
        hold();
    dump_by_signal(SIGUSR2, ".");
    if (argc > 1) {
        argv[argc - 1] = NULL;
        CHECK(execv(argv[0], argv) == 0);
    }
    puts("done");
}
