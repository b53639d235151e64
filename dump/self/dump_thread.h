// The thread that writes the dumps which no call of the program's waits for. It is made for a dump
// and then ends, unless it has a reason to stand: see requests.h.
//
// Every call here is safe in a signal handler, allocates nothing from the host's heap, and leaves
// errno alone. In a child that no fork handler ran in, they do nothing.
#pragma once

#include "dump/base/settings.h"
#include "dump/self/requests.h"

// At start-up, and again in a forked child. `handler` is ours for the dump signal.
void dump_thread_begin(const struct settings *settings, const void *handler);

// True before that, and in a child of vfork, _Fork or a raw clone.
bool dump_thread_is_out_of_reach(void);

// Asks for dumps, or gives a reason to stand. If no thread can be started, the caller writes the
// dumps itself, except one for growth, which is asked for inside malloc.
void dump_thread_ask(unsigned requests);

// Takes back a reason to stand. If it was the last, an idle thread is gone on return.
void dump_thread_withdraw(unsigned requests);

// Bracket a call that a second thread would break, or that must hold for ours too. Suspending
// waits for a dump that is under way. Call the second only if the first returned true.
bool dump_thread_suspend(void);
void dump_thread_resume(void);

// At the end of the program: adds `last_dumps`, accepts no more, and waits until all are written,
// or have stood still for some seconds.
void dump_thread_finish(unsigned last_dumps);
