// Linked into a program with --wrap, it skips one free or delete in every FORGET_ONE_IN, so that
// other people's code loses objects of all its kinds.
#include <stdlib.h>

// NOLINTBEGIN(bugprone-reserved-identifier)
void __real_free(void *block);
void __wrap_free(void *block);

// The three checkers all let free end what operator new made.
void __wrap__ZdlPv(void *block) __attribute__((alias("__wrap_free")));
void __wrap__ZdlPvm(void *block) __attribute__((alias("__wrap_free")));
void __wrap__ZdaPv(void *block) __attribute__((alias("__wrap_free")));

void __wrap_free(void *block) {
    static long count;
    const char *period = getenv("FORGET_ONE_IN");
    if (block && (!period || ++count % strtol(period, NULL, 10) != 0))
        __real_free(block);
}
// NOLINTEND(bugprone-reserved-identifier)
