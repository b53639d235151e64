// Records where the process's memory is, as facts of a dump: see dump/resident.h.
#pragma once

#include "dump/profile.h"

// Both allocate. jemalloc holds each lock of malloc's only while it copies the counters under it,
// but the one of mallctl and fork for a whole refresh.

// Refreshes jemalloc's statistics, and follows the free pages that dumps leave behind. A stop may
// follow a stop, if the work has gone on. It leaves errno alone.
void survey_meter(bool is_stopping);
// Call it just after the meter. It reads /proc and may change errno.
void survey_memory(struct profile *findings);
