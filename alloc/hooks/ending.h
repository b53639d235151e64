// The end of the program: by exit, _exit, quick_exit, daemon, abort or a fatal signal. The dump at
// exit is written if one is wanted, and the program then ends exactly as it would have.
#pragma once

#include "dump/base/settings.h"

#include <signal.h>

// At start-up, on the first thread. It allocates.
void ending_init(const struct settings *settings);

// The rest are safe in a signal handler.

// In a forked child.
void ending_restart(void);

// The signals to hold for a dump at exit, as a set of signal_bit.
uint64_t ending_fatal_signals(void);

// The handler's part for one of those. The program dies of the signal as the handler returns.
void ending_die_of(int number, siginfo_t *details, void *context);

// Before a call that would keep a signal which has already arrived from ending the program.
void ending_yield_to_fatal_signal(void);

// Before an exit that runs no exit handlers. A second call writes no second dump.
void ending_before_immediate_exit(void);
