// glibc ends a process when its last thread ends, and counts ours. So once main has called
// pthread_exit, each thread of ours has to find out when the host has none left, and end too.
#pragma once

#include <stdbool.h>

// Call it on the first thread, at the start and in a forked child. It may allocate. `on_end` runs
// if that thread ends before the process. On false that cannot be told.
bool host_threads_watch_first(void (*on_end)(void));

// The rest never allocate, lock or open a file, and may change errno.

bool host_first_thread_has_ended(void);

// Without /proc, the host's threads are taken to have ended with its first.
bool host_threads_remain(void);

// The kernel's count for this process, ours included, or 0 without /proc.
unsigned all_threads_count(void);

// The first and the last thing that a thread of ours does.
void host_threads_exclude_own(void);
void host_threads_own_is_ending(void);
