// Where the stack lies that a thread was started on. Unlike a fiber's or a signal handler's, that
// one stays mapped for as long as the thread lives. pthread_getattr_np would allocate and lock;
// nothing here does either.
#pragma once

#include <stdint.h>

// The addresses from `low` up to `high`, which is not one of them.
struct stack_window {
    uintptr_t low, high;
};

// Call it once, on the process's first thread. It may change errno.
void thread_stack_init(void);

// The calling thread's. The window is empty if that is not known.
struct stack_window thread_stack(void);
