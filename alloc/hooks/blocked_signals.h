// Has the dump thread stand and take the dump signal, while the host blocks every signal and so
// would never run our handler. A signal that the host blocks by name, or collects with sigwait or
// signalfd, stays pending for it.
//
// All of this is safe in a signal handler, and leaves errno alone.
#pragma once

#include <stdbool.h>

// At start-up, on the first thread.
void blocked_signals_init(int dump_signal);

// In a forked child. The thread that forked may not have been the first.
void blocked_signals_restart(bool was_first_thread);

void blocked_signals_note_handler(bool is_ours);
void blocked_signals_note_first_thread_end(void);

// For a thread that must not run our handler.
void blocked_signals_spare_caller(void);
