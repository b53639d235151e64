// A process that is to be attached to or detached from. Nothing here stops it.
#pragma once

#include "dump/base/attachment.h"
#include "tools/base/failure.h"
#include "tools/proc/thread_files.h"
#include "tools/record/code_map.h"

struct attachee {
    pid_t pid;
    struct proc_folder folder;
    int memory;                           // after an exit or an exec it reads and writes nothing
    ARRAY(struct address_range) writable; // its mappings that are, in order
    bool is_preloaded;                    // with either of our libraries
    struct attachment attachment;         // `own_address` is 0 until the library is loaded
};

// Waits for any other command that is at work on the process. It is for a worker (worker.c), whose
// end releases everything.
bool attachee_open(struct attachee *attachee, pid_t pid, struct failure *failure);

// Reads the last three fields again.
void attachee_refresh(struct attachee *attachee);

// The writable mapping that holds an address, or NULL.
const struct address_range *attachee_writable_at(const struct attachee *attachee, uint64_t address);

// Writing works on code too. Both are false unless all the bytes were reached.
bool attachee_read(const struct attachee *attachee, uint64_t address, void *bytes, size_t size);
bool attachee_write(const struct attachee *attachee, uint64_t address, const void *bytes,
                    size_t size);
