// `heaptally top --watch`: the report of a running process, over and over.
#pragma once

#include "tools/render/top_report.h"
#include "tools/source/load.h"

#include <sys/types.h>

// Returns when the process ends, or the user interrupts or presses q.
// With `loading->all`, a `pid` of 0 stands for every process.
void top_watch_or_die(pid_t pid, const struct load_options *loading, uint64_t interval_ns,
                      const struct top_question *question, struct report_form form);
