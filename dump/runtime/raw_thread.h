// Threads that glibc does not know of. A program with one thread thus keeps the fast, lock-free
// paths of stdio and shared_ptr, and a thread can be started in a signal handler or inside malloc.
//
// Such a thread may run only sealed code. These calls may change errno.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

// Set `name` and `run`, and zero the rest. It can be started again and again, by one caller at a
// time.
struct raw_thread {
    const char *name;
    void (*run)(void);
    _Atomic pid_t id;      // while it lives; the kernel sets and clears it
    _Atomic pid_t last_id; // from just before `run` until the kernel is known to have forgotten it
    char *stack_top, *thread_pointer;
    unsigned sandbox;
};

// Returns 0 or an errno value. The caller has every signal blocked, and so will the thread.
int raw_thread_start(struct raw_thread *thread);

// For when no thread can be had: calls `run` in the caller's thread, on the stack of `thread`. The
// caller has every signal blocked. False if there is no memory for that stack.
bool raw_thread_lend_stack(struct raw_thread *thread, void (*run)(void));

// Waits until the thread has ended and no longer counts as one of the process's.
void raw_thread_join(struct raw_thread *thread);

// The same for a thread that is about to end. It gives up after a second or so, and anyone may call
// it.
void raw_thread_see_off(struct raw_thread *thread);

// The same for any thread of this process, such as one that pthread_join has just returned for.
void await_thread_removal(pid_t id);

// Gives back the pages of a stack that is not in use. An address left on it would pass for a
// pointer in a scan of the heap.
void raw_thread_wipe_stack(struct raw_thread *thread);

// In a forked child.
void raw_thread_forget(struct raw_thread *thread);

// The processor time that it has used, or 0 if it is not running.
uint64_t raw_thread_cpu_ns(const struct raw_thread *thread);
