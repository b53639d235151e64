// Finds the dump signal in a program that blocks every signal, and so never runs our handler.
// A wait in sigwait takes it too, a thread that allocates looks for it, and a dump thread that a
// setting keeps running waits for it. A signal that the program blocks by name, or collects with
// sigwait or signalfd, stays pending for the program.
//
// All of this is safe in a signal handler and inside malloc, and leaves errno alone.
#pragma once

#include <stdbool.h>

// At start-up, on the first thread.
void blocked_signals_init(int dump_signal);

// In a forked child. The thread that forked may not have been the first.
void blocked_signals_restart(bool was_first_thread);

void blocked_signals_note_handler(bool is_ours);

// For a thread that allocates. It makes a system call at most ten times a second.
void blocked_signals_poll(void);

// For a thread that must not run our handler.
void blocked_signals_spare_caller(void);
