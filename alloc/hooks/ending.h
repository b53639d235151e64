// The end of the program. The dump at exit is written if one is wanted, and the program then ends
// exactly as it would have: from the moment that its ending is settled, none of its code runs.
//
// All of this is safe in a signal handler, and may change errno.
#pragma once

#include "dump/base/settings.h"

#include <signal.h>

// At start-up, and again in a forked child.
void ending_init(const struct settings *settings);

// The signals to hold for a dump at exit, as a set of signal_bit.
uint64_t ending_fatal_signals(void);

// The handler's part for one of those. The program dies of the signal as the handler returns.
void ending_die_of(int number, siginfo_t *details, void *context);

// The same on a thread whose thread pointer is not glibc's, where no dump can be written.
void ending_die_at_once(int number, void *context);

// For a signal that is about to kill the program by the caller's own doing.
void ending_before_death(int number);

// Before a call that would end or replace the program. It does not return if another thread has
// settled the ending.
void ending_yield(void);

// Says in later dumps that exit has been called.
void ending_note_exit(void);

// Whether the end has to wait for a dump. If not, none will be started any more.
bool ending_awaits_dump(void);

// After the program's last code has run. It returns only if there was no dump to wait for.
void ending_exit(int status);

// For an exit after which code of the program's may still run, so that nothing can be settled.
// A second call writes no second dump. It returns whether it removed a ledger file.
bool ending_dump_and_go_on(void);
