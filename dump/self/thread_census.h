// Tells the program's threads from ours, for a thread of ours must not keep a process alive.
// Nothing here allocates or locks; it may change errno.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// The first and the last thing that a thread of ours does.
void census_own_thread_begins(void);
void census_own_thread_ends(void);

// In a forked child.
void census_restart(void);

// All of them, ours too. It returns 0 without /proc.
unsigned census_count_threads(void);

// Whether the program has threads besides its first, which the kernel counts even when it has
// ended.
// False without /proc.
bool census_finds_later_threads(void);

// The pending signals that were sent to the process and not to one thread, or 0 without /proc.
uint64_t census_signals_for_any_thread(void);

// For the dump thread. glibc ends the process with its last thread, but a thread that leaves by a
// raw system call, or that seccomp kills, goes unnoticed. If the program has no thread left, this
// ends the process as its first thread ended.
void census_end_deserted_process(void);
