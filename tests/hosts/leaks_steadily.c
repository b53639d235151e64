// Leaks a MiB every 20 ms until it holds as many as its argument says, or 64. It then says so, and
// spins, or given a second argument ends. Unlike most programs here it reads no input, and lets
// nobody in under Yama.
#include "host.h"

#include <string.h>
#include <unistd.h>

NAMED static void leak(void) {
    memset(keep(malloc(1 << 20)), 1, 1 << 20);
    keep(NULL);
}

NAMED static void spin(void) {
    for (int i = 0; i < 10000000; i++)
        keep(NULL);
}

int main(int argc, char **argv) {
    for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 64; left; left--) {
        leak();
        usleep(20000);
    }
    puts("full");
    fflush(stdout);
    if (argc > 2)
        return 0;
    for (;;) {
        spin();
        free(keep(malloc(1 << 20)));
    }
}
