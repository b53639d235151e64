// Stops the program's other threads for good, once its ending is settled. They would be gone by now
// without us, so during the dump at exit they must not print, run a handler, or crash on a global
// that has been destroyed.
//
// Nothing here allocates or locks, and all of it is safe in a signal handler. It may change errno.
#pragma once

#include <stdint.h>

// The caller has every signal blocked, and must end the process without taking any lock. Each
// signal from now on stops the thread that gets it. `stack_flag` is SA_ONSTACK or 0.
void other_threads_stop(int stack_flag);

// The signals that any of the stopped threads would have taken, as a set of signal_bit.
uint64_t other_threads_unblocked(void);

// For a thread that was not reached, and finds that the ending is settled.
__attribute__((noreturn)) void other_threads_wait_for_end(void);
