// Stands between a command and whoever started it, as unnoticed as a parent can be.
#pragma once

#include "tools/launch/launch.h"

#include <sys/types.h>

// Starts the command as a child, and returns once it has been loaded. This thread then blocks every
// signal, and so do threads that it starts later.
pid_t relay_start_or_die(const struct launch *launch);

// Waits for a signal, which may be a SIGCHLD, and passes it on if it was meant for the command.
void relay_next_signal(pid_t command);

// Passes signals on until the command ends, and returns its wait status.
int relay_until_exit(pid_t command);

// The same for a while at most. Returns whether the command has ended, and sets `*was_stopped` if a
// signal came that asks a program to end.
bool relay_for(pid_t command, uint64_t duration_ns, int *status, bool *was_stopped);

// Ends this process in the way that a wait status tells of.
__attribute__((noreturn)) void relay_exit(int status);
