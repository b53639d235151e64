// Attaches the sampler to a running process, and detaches it. docs/internals/attach.md has the
// method.
//
// A child of this command does the work, in a session of its own and with its signals blocked. So
// whatever ends the command leaves that to finish.
#pragma once

#include "tools/base/failure.h"
#include "tools/proc/process_list.h"

#include <stdint.h>
#include <sys/types.h>

struct attach_options {
    const char *library; // the path of libheaptally-own.so
    uint64_t rate;
};

struct attach_outcome {
    bool has_changed;     // false if the process already was as it should be
    uint64_t pause_ns;    // for which all its threads stood still
    char allocators[256]; // the files in which an attach found one
};

bool attach_process(pid_t pid, const struct attach_options *options, struct attach_outcome *outcome,
                    struct failure *failure);
bool detach_process(pid_t pid, struct attach_outcome *outcome, struct failure *failure);

// `root` and its descendants, less the `command` that asks, if it is among them, with its own.
pid_list family_without_us(pid_t root, pid_t command);
