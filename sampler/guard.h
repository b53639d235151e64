// Keeps a thread from entering the sampler twice.
//
// A signal handler can interrupt the sampler and then call malloc or free. The interrupted code may
// hold one of our locks, so the handler must take none. All code that takes a lock therefore runs
// between guard_enter and guard_leave, and first asks whether the thread is inside already.
//
// Nothing here allocates or locks, except that leaving does what a handler had to put off.
#pragma once

#include <errno.h>
#include <stdbool.h>

struct guard {
    void *deferred_frees; // a list, linked through the first word of each block
    void (*deferred_work)(void);
    unsigned own_depth; // how many own_allocations_begin have not ended
    bool is_inside;
};

__attribute__((visibility("hidden"))) extern _Thread_local struct guard guard;

// Whether the thread is inside the sampler. If so, the caller is a signal or fork handler.
static inline bool guard_is_inside(void) {
    return guard.is_inside;
}

// Returns errno, for guard_leave to put back.
static inline int guard_enter(void) {
    guard.is_inside = true;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    return errno;
}

void guard_run_deferred_work(void);

// For a caller that may not call free. The deferred frees wait for the next guard_leave.
static inline void guard_leave_without_freeing(void) {
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    guard.is_inside = false;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    if (guard.deferred_work)
        guard_run_deferred_work();
}

void guard_run_deferred_frees(void);

static inline void guard_leave(int saved_errno) {
    guard_leave_without_freeing();
    if (guard.deferred_frees)
        guard_run_deferred_frees();
    errno = saved_errno;
}

// For a handler that finds its thread inside: has `pointer` freed once the thread has left.
void guard_defer_free(void *pointer);
// Is given each such pointer then. alloc/own/ has one of its own.
void guard_finish_free(void *pointer);

// The same for other work, of which there may be one kind. It is run inside the guard.
static inline void guard_defer_work(void (*work)(void)) {
    guard.deferred_work = work;
}

// Between these, what the thread allocates is the profiler's own and is not sampled. They nest.
static inline void own_allocations_begin(void) {
    guard.own_depth++;
}

static inline void own_allocations_end(void) {
    guard.own_depth--;
}

static inline bool allocations_are_own(void) {
    return guard.own_depth > 0;
}
