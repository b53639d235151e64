// The steps of an attach and of a detach. They are for a worker (worker.c), which has SIGCHLD
// blocked, and whose end frees all that they take. A failure says only why: "it has exited".
#pragma once

#include "tools/attach/worker.h"

bool attach_steps(pid_t pid, const struct attach_options *options, struct attach_outcome *outcome,
                  struct failure *failure);
bool detach_steps(pid_t pid, struct attach_outcome *outcome, struct failure *failure);
