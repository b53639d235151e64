// Stops every thread of a process with ptrace, which sends it no signal. If this command dies, the
// kernel lets them go on.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "dump/profile/array.h"
#include "tools/base/failure.h"

struct paused_thread {
    pid_t id;
    int signal; // one that it was about to take, and must still get
};

typedef ARRAY(struct paused_thread) paused_threads;

// Fills a zeroed list, which needs resume_threads whatever the result.
bool pause_threads(pid_t pid, paused_threads *paused, struct failure *failure);
void resume_threads(paused_threads *paused);
