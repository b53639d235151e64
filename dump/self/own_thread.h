// Threads of the profiler's own. They have every signal blocked, so they take none of the host's.
// These calls allocate and block.
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <sys/types.h>

struct own_thread {
    pthread_t handle;
    pid_t id; // the kernel's; set by the thread itself
    const char *name;
    void (*run)(void *context);
    void *context;
};

// Measures the program's thread-local storage, which comes out of every thread's stack.
// It takes the loader's lock, so it is for start-up.
void own_thread_init(void);

// Returns 0 or an errno value. A thread that will run the host's code needs a stack of the usual
// size; the others get a small one, since mlockall makes all of it resident.
int own_thread_start(struct own_thread *thread, bool runs_host_code);

// Waits until even the kernel has forgotten the thread, which is later than pthread_join does.
void own_thread_join(struct own_thread *thread);
