// Finds a thread that can call dlopen from where it stands: one that is in no signal handler,
// loader or allocator, and in the C library only to wait.
#pragma once

#include "tools/attach/entries.h"
#include "tools/proc/stops.h"

// Stops one thread at a time, until `deadline_ns` on CLOCK_MONOTONIC. The one that it finds is left
// stopped, and has `stack_bytes` free on its stack.
bool stop_at_safe_point(struct attachee *attachee, struct survey *survey, size_t stack_bytes,
                        uint64_t deadline_ns, struct stopped_thread *thread,
                        struct failure *failure);

// Whether the thread was stopped in a system call that it will make again.
bool is_in_interrupted_call(const struct user_regs_struct *registers);
