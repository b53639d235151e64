// The thread that writes the dumps which no call of the program's waits for. It is made for a dump
// and then ends, unless a setting keeps it running: see requests.h.
//
// Every call here is safe in a signal handler, allocates nothing from the program's heap, and
// leaves errno alone. In a child that no fork handler ran in, they do nothing.
#pragma once

#include "dump/base/settings.h"
#include "dump/self/requests.h"

#include <sys/types.h>

// At start-up, and again in a forked child. `handler` is ours for the dump signal, and `pid` is
// from sampler_owner.
void dump_thread_begin(const struct settings *settings, const void *handler, const pid_t *pid);

// True before that, and in a child of vfork, _Fork or a raw clone.
bool dump_thread_is_out_of_reach(void);

// If no thread can safely be started, the caller writes the dumps that it asks for itself.
void dump_thread_ask(unsigned requests);

// Takes back a request that is no dump.
void dump_thread_withdraw(unsigned requests);

// Bracket a call that a second thread would break, or that must hold for ours too. Suspending
// waits for a dump that is under way. Call the second only if the first returned true.
bool dump_thread_suspend(void);
void dump_thread_resume(void);

// At the end of the program: accepts no more dumps, and returns whether one is under way. The
// caller must not be out of reach.
bool dump_thread_close(void);

// The same, but it first adds `last_dumps`, and then waits until all are written, or have made no
// progress for some seconds. False if that of DUMP_FOR_EXIT was not written.
bool dump_thread_finish(unsigned last_dumps);
