// Runs a command with every allocation recorded, and scans each process as it ends.
#pragma once

#include "tools/scan/check/suppressions.h"
#include "tools/scan/check/tracer.h"

struct check_options {
    bool follows_children;
    suppression_list suppressions;
    struct scan_options scanning;
};

struct check {
    struct tracer_result run;
    // With holder labels, lines and readable names: each process that lost memory, in the order in
    // which they ended, and the command in any case.
    ARRAY(struct profile *) profiles;
    size_t checked_count, unprofiled_count; // of processes; the second counts only children
    ARRAY(char *) gaps;                     // sentences on what could not be checked
};

// `check` needs check_end.
void check_command_or_die(struct check *check, char **argv, struct check_options *options);
void check_end(struct check *check);
