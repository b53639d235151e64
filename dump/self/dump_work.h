// Writes the dumps that were asked for, and those that the timer and the memory limit call for.
// Only one thread at a time may call it. It blocks, and may change errno.
#pragma once

#include "dump/base/settings.h"

#define TIMER_CLOCK CLOCK_MONOTONIC_RAW // which no fake clock of the program's moves

// At start-up and in a forked child: starts the timer.
void dump_work_begin(const struct settings *settings);

// `dumps` is a set of the DUMP_FOR_ requests.
void dump_work_do(unsigned dumps, bool heeds_clock);

// Whether the dump at exit has been written.
bool dump_work_has_exit_dump(void);

// On TIMER_CLOCK: when there will be work although nobody asks. UINT64_MAX for never.
uint64_t dump_work_next_ns(void);
