// Gathers the evidence for `why`: from running processes, from files, or by running a command.
// Each call fills an answer, which needs why_answer_end whatever the result.
#pragma once

#include "dump/base/units.h"
#include "tools/analysis/answers/why.h"

#define WATCH_RATE (32 * KIB)

struct inquiry {
    struct symbolize_options symbols;
    uint64_t watch_ns; // for a process: how long to sample it at a finer rate; 0 only reads
};

// The process and its descendants. If their heaps cannot be read, the answer is what /proc tells.
bool ask_process(pid_t pid, const struct inquiry *inquiry, struct why_answer *answer,
                 struct failure *failure);

// A directory, a dump, a ledger file or a core dump.
bool ask_stored(char *argument, const struct inquiry *inquiry, struct why_answer *answer,
                struct failure *failure);

// Runs the command to its end, and gives its wait status even on failure. It dies if the command
// cannot be prepared. Afterwards every signal is blocked, and standard output is closed.
bool ask_command_or_die(char **argv, const struct inquiry *inquiry, int *status,
                        struct why_answer *answer, struct failure *failure);
