// Tells from a blocked thread's system call and stack whether it waits for a lock, and for whose.
// Condition variables, semaphores, locks and joins all wait in futex, so the call alone cannot.
#pragma once

#include "tools/proc/thread_files.h"
#include "tools/record/stack_walk.h"

enum lock_kind { LOCK_NONE, LOCK_MUTEX, LOCK_RWLOCK, LOCK_JOIN };

struct lock_wait {
    enum lock_kind kind;
    uint64_t owner_address; // of the word with the other thread's id, or 0 if the lock keeps none
    bool has_timeout;
};

// `memory` is the process's /proc/PID/mem.
struct lock_wait lock_wait_of(const struct thread_call *call, const struct stack *stack,
                              int memory);

// Whether lock_wait_of could find one, whatever the stack.
bool may_wait_for_lock(const struct thread_call *call);

// The thread that holds the lock now, by the id that its process knows; or 0.
pid_t lock_wait_owner(const struct lock_wait *wait, int memory);

// "mutex", "rwlock", "join", or "" for none.
const char *lock_kind_name(enum lock_kind kind);

// The first frame outside the C library, or NULL.
const struct stack_frame *first_own_frame(const struct stack *stack);
