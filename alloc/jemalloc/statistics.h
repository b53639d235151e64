// Asks the linked jemalloc for its statistics, by mallctl. That works with any version, but takes
// jemalloc's locks, so only a thread that glibc knows may call these, and never inside malloc.
#pragma once

#include "dump/memory/jemalloc_counters.h"

// Fails if jemalloc was built without statistics, and then the counters are 0.
bool jemalloc_ask_counters(struct jemalloc_counters *counters);
