#include "sampler/guard.h"

#include <stdlib.h>

_Thread_local struct guard guard;

void guard_defer_free(void *pointer) {
    *(void **)pointer = __atomic_exchange_n(&guard.deferred_frees, pointer, __ATOMIC_RELAXED);
}

__attribute__((cold)) void guard_run_deferred_frees(void) {
    void *pointer = __atomic_exchange_n(&guard.deferred_frees, NULL, __ATOMIC_RELAXED);
    while (pointer) {
        void *next = *(void **)pointer;
        free(pointer);
        pointer = next;
    }
}
