// Changes a running process's sampling rate. Nothing here prints or exits.
#pragma once

#include "tools/proc/process.h"

// Sets the rate for good, and gives the one that it replaces.
bool rate_set(pid_t pid, uint64_t rate, uint64_t *previous, struct failure *failure);

// A window holds another rate on a lease of two seconds, so it closes by itself if its opener
// dies. Its opener renews it at least this often.
#define RATE_WINDOW_RENEW_NS (500 * NS_PER_MS)

struct rate_window;

// A process has one window at a time: a second fails with CAUSE_BUSY. This may wait for the lease
// of an opener that died. Returns NULL on failure.
struct rate_window *rate_window_open(struct process *process, uint64_t rate,
                                     struct failure *failure);
bool rate_window_renew(struct rate_window *window, struct failure *failure);
// Puts the process's own rate back in force, and frees the window. Accepts NULL.
void rate_window_close(struct rate_window *window);
