// The thread that runs main, or that returned from fork. The kernel offers it a signal first.
#pragma once

#include <stdbool.h>

// Call it on that thread, at start-up and in a forked child. It may allocate.
void first_thread_watch(void);

// These are safe in a signal handler.
bool first_thread_is_caller(void);
bool first_thread_has_ended(void);
