// `heaptally top --watch`: the report of a running process, over and over.
#pragma once

#include "tools/reports/top_report.h"
#include "tools/symbols/symbolize.h"

#include <sys/types.h>

// Returns when the process ends, or the user interrupts or presses q.
void top_watch_or_die(pid_t pid, bool peak, uint64_t interval_ns, struct top_options options,
                      const struct symbolize_options *symbols);
