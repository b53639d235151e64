// Sets up all that makes a process dump itself: the signal, the timer, the limits and its own end.
#pragma once

#include "dump/base/settings.h"

// At start-up, and in a forked child once malloc works again. They allocate, and may change errno.
void dump_triggers_start(const struct settings *settings);
void dump_triggers_restart(void);

// The rest are safe in a signal handler, and may change errno.

// Whether the user has asked for a thread that stays out of a sandbox which binds only its caller.
bool dump_triggers_keep_thread_outside(void);

// A seccomp filter has been added to dump/runtime/sandbox.h, and is about to be installed.
void dump_triggers_heed_filter(void);
