// Runs a command under ptrace, only to catch each process as it ends. The kernel stops it there
// with its memory whole and its registers known, whether it called exit or _exit or took a signal.
#pragma once

#include "tools/launch/launch.h"
#include "tools/scan/target.h"

struct ending {
    pid_t pid;
    bool is_command;
    bool is_runner; // it is the command, and a process that it made has started a program
    const struct scanned_thread *threads;
    size_t thread_count;
};

struct tracer_result {
    int status;             // the command's, as from wait
    bool has_started;       // false if it could not be run at all
    bool has_seen_children; // that were not followed
    size_t running_count;   // of followed processes that outlived the command
};

// `at_end` is called while the process is stopped. This returns when the command has ended, with
// every signal blocked.
struct tracer_result trace_command_or_die(const struct launch *launch, bool follows_children,
                                          void (*at_end)(const struct ending *, void *context),
                                          void *context);
