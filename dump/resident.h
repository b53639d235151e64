// Measures a process's resident memory from /proc, and records it as hidden facts of a profile.
//
// It never reads smaps: the kernel would hold the process's address-space lock while it walked a
// whole mapping, and stall every mmap, and the page faults queued behind it, for that long.
// These functions allocate a few KiB, open files, and may change errno.
#pragma once

#include "dump/profile.h"

#include <sys/types.h>

// In bytes. A fact is absent when it could not be measured.
#define FACT_MEMORY_ANONYMOUS "#memory.anonymous" // RSS is the sum of these three
#define FACT_MEMORY_FILES "#memory.files"
#define FACT_MEMORY_SHARED "#memory.shared"
#define FACT_MEMORY_SWAPPED "#memory.swapped"
#define FACT_MEMORY_STACKS "#memory.stacks" // resident, and part of the anonymous memory

struct resident {
    bool has_totals, has_stacks;
    uint64_t anonymous_bytes, file_bytes, shared_bytes, swapped_bytes, stack_bytes;
};

// `pid` is 0 for this process. What cannot be read is left out, so it cannot fail.
void resident_measure(pid_t pid, struct resident *resident);
void resident_add_facts(const struct resident *resident, struct profile *profile);
