// A plugin that allocates as it loads, when called, and as it unloads. Builds that differ in
// ALLOCATOR and FRAME_BYTES have their code at the same offsets, under other names and unwind
// rules.
#include "tests/hosts/hazard.h"

#ifndef ALLOCATOR
#define ALLOCATOR plugin_allocator
#define FRAME_BYTES 256
#endif

// Makes loading and unloading change the tables that a new thread is set up from.
_Thread_local int plugin_storage = 1;

NAMED static void *ALLOCATOR(void) {
    char frame[FRAME_BYTES];
    explicit_bzero(frame, sizeof frame);
    return keep(malloc(SURE_BYTES));
}

NAMED void *plugin_allocate(void) {
    return ALLOCATOR();
}

__attribute__((constructor, destructor)) static void under_the_loaders_lock(void) {
    churn(24);
}
