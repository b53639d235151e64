// What `serve` or `push` is to follow.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <sys/types.h>

#include "tools/base/failure.h"

struct follow_target {
    pid_t root;         // it and its descendants; 0 for none
    bool is_everyone;   // every profiled process that may be read
    const char *folder; // of ledger files; may be NULL
    const char *file;   // one ledger file; may be NULL
    const char *dump;   // any other file, which has nothing to follow; may be NULL
    bool owns_folder;   // and so deletes the files of retired processes
    // If the root is this command's child: its status as wait gives it, or -1 until that is known.
    const atomic_int *root_status;
};

// For a pid, EVERY_PROCESS, a folder or a file. It fails if the process cannot be read.
bool follow_target_for(const char *operand, struct follow_target *target, struct failure *failure);
