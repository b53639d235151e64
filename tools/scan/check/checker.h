// Runs a command with every allocation recorded, and scans each process as it ends.
#pragma once

#include "tools/scan/check/suppressions.h"
#include "tools/scan/check/tracer.h"

enum children {
    // Neither a loss in the system's own code nor a process that cannot be scanned fails the check.
    CHILDREN_BUT_THE_SYSTEMS,
    CHILDREN_ALL,
    CHILDREN_NONE,
};

struct check_options {
    enum children children;
    suppression_list suppressions;
    struct scan_options scanning;
};

struct check {
    struct tracer_result run;
    // With holder labels, lines and readable names: each process that lost memory, in the order in
    // which they ended, and the command in any case.
    ARRAY(struct profile *) profiles;
    size_t checked_count;   // of processes
    uint64_t dropped_bytes; // held, and left out of the profiles
    ARRAY(char *) gaps;     // sentences on what could not be checked, which rule out an all-clear
    struct string_table remarks; // sentences on what else was passed over
    bool has_unchecked;          // processes, of which the remarks tell
};

// `check` needs check_end.
void check_command_or_die(struct check *check, char **argv, struct check_options *options);
void check_end(struct check *check);
