// The helper thread, which waits for the dump signal, the timer and the limits, and has the dumps
// written. With none of those set there is no thread.
#pragma once

#include "dump/base/settings.h"

#include <signal.h>

// At start-up: installs the signal handler and starts the thread. It allocates.
void helper_start(const struct settings *settings);

// Bracket a call that a second thread would break. Pausing waits for a dump that is under way.
// They allocate and block, and leave errno alone. Pass the result of one to the other.
bool helper_pause(void);
void helper_resume(bool was_paused);

// The host waits for the signals of this set itself. It is safe in a signal handler.
void helper_yield_signals(const sigset_t *signals);

// At exit: lets dumps that have been asked for finish, adds a last one if wanted, and takes no
// more. The exiting thread writes that only if there is no helper, and never if a signal handler
// has called exit while the thread was in the allocator.
void helper_finish(bool wants_dump, bool is_in_allocator);

// True in a child that no fork handler ran in: one of vfork, _Fork or a raw clone.
bool helper_is_left_behind(void);

// In a forked child, once malloc works again.
void helper_after_fork(void);
