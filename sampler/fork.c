#include "sampler/fork.h"

#include "sampler/ledger/ledger_file.h"
#include "sampler/os/lock.h"
#include "sampler/sampler.h"

static uint64_t fork_count; // guarded by sampler_lock_all
static _Thread_local bool has_every_lock;

void sampler_before_fork(void) {
    int saved_errno = errno;
    has_every_lock = sampler_lock_all();
    if (has_every_lock) {
        fork_count++;
        ledger_file_copy_for_child();
    }
    errno = saved_errno;
}

void sampler_after_fork_in_parent(void) {
    if (!has_every_lock)
        return;
    int saved_errno = errno;
    ledger_file_drop_copy();
    sampler_unlock_all();
    errno = saved_errno;
}

void sampler_after_fork_in_child(void) {
    int saved_errno = errno;
    if (guard_is_inside() && !has_every_lock) {
        // A signal handler forked while its thread was inside the sampler. If the handler returns,
        // the interrupted step must be able to finish, without the threads that own other locks
        // and without writing to the parent's file. Nothing is recorded after that.
        lock_break_all();
        ledger_file_copy_for_child();
    }
    if (ledger_file_leave() && has_every_lock)
        sampler_restart_in_child(fork_count);
    else
        sampler_stop_in_child();
    if (has_every_lock)
        sampler_unlock_all();
    errno = saved_errno;
}
