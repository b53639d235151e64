// A plugin that keeps one block. NAME is the function that allocates it.
#include <stdlib.h>

void *volatile kept;

__attribute__((noinline)) void NAME(void) {
    kept = malloc(70001);
}

void plugin_entry(void) {
    NAME();
    kept = NULL;
}
