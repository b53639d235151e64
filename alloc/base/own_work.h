// Brackets calls of the C library that the profiler makes for itself on a thread of the program's.
// What they allocate is not sampled, and they are no cancellation points. It nests, and leaves
// errno alone.
#pragma once

#include "sampler/guard.h"

#include <pthread.h>

static inline int own_work_begin(void) {
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    own_allocations_begin();
    return cancel_state;
}

static inline void own_work_end(int cancel_state) {
    own_allocations_end();
    pthread_setcancelstate(cancel_state, NULL);
}
