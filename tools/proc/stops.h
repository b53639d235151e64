// Stops threads with ptrace, so that they notice as little as they can. If this command dies, the
// kernel lets them go on.
//
// The kernel drops no signal for a thread that is traced, not even an ignored one such as SIGCHLD.
// If that thread is stopped it wakes another, whose epoll_wait then fails unless we trace it too.
// So all are traced before any is stopped, and those in such calls are let go last.
#pragma once

#include "dump/profile/array.h"
#include "tools/base/failure.h"

#include <stdint.h>
#include <sys/types.h>
#include <sys/user.h>

// What the kernel leaves in rax of a system call that a stop or a signal has interrupted. It makes
// the call again, unless a handler runs first.
enum restart_code {
    RESTART_UNLESS_TOLD = -512, // even then, if the handler has SA_RESTART
    RESTART_ALWAYS = -513,
    RESTART_UNLESS_HANDLED = -514,
    RESTART_FROM_BLOCK = -516, // by restart_syscall, which keeps the deadline
};

struct stopped_thread {
    pid_t id;
    int signal;           // one that it was about to take, and must still get
    bool is_process_stop; // the whole process has been stopped by a signal
    struct user_regs_struct registers;
};

// Fails with CAUSE_GONE if the thread has ended.
bool stop_thread(pid_t id, struct stopped_thread *thread, struct failure *failure);
void release_thread(const struct stopped_thread *thread);

// Waits for the next stop of a thread that is being traced. False if it has ended.
bool await_stop(pid_t id, struct stopped_thread *thread);

typedef ARRAY(struct stopped_thread) stopped_threads;

// Fills a zeroed list. On failure none is left stopped. A thread that waits for a disk, or for a
// child of vfork, stops only afterwards: once the others have waited `patience_ns` for it, they are
// let go until the next try.
bool stop_all_threads(pid_t pid, uint64_t patience_ns, stopped_threads *threads,
                      struct failure *failure);
void release_all_threads(stopped_threads *threads);
