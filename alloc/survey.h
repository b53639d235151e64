// Records where the process's memory is, as facts of a dump: see dump/memory/resident.h.
#pragma once

#include "dump/self/own_profile.h"

// Its calls allocate. jemalloc holds each lock of malloc's only while it copies the counters under
// it, but the one of mallctl and fork for a whole refresh. The meter leaves errno alone.
extern const struct memory_survey JEMALLOC_SURVEY;
