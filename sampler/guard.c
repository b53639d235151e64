#include "sampler/guard.h"

#include <stddef.h>

// Our free. The program's may be a wrapper around it, which these pointers have been through.
void __libc_free(void *pointer);

_Thread_local struct guard guard;

__attribute__((weak)) void guard_finish_free(void *pointer) {
    __libc_free(pointer);
}

void guard_defer_free(void *pointer) {
    *(void **)pointer = __atomic_exchange_n(&guard.deferred_frees, pointer, __ATOMIC_RELAXED);
}

__attribute__((cold)) void guard_run_deferred_work(void) {
    int saved_errno = errno;
    do {
        guard_enter();
        void (*work)(void) = __atomic_exchange_n(&guard.deferred_work, NULL, __ATOMIC_RELAXED);
        if (work)
            work();
        __atomic_store_n(&guard.is_inside, false, __ATOMIC_SEQ_CST);
    } while (__atomic_load_n(&guard.deferred_work, __ATOMIC_SEQ_CST));
    errno = saved_errno;
}

__attribute__((cold)) void guard_run_deferred_frees(void) {
    void *pointer = __atomic_exchange_n(&guard.deferred_frees, NULL, __ATOMIC_RELAXED);
    while (pointer) {
        void *next = *(void **)pointer;
        guard_finish_free(pointer);
        pointer = next;
    }
}
