// Measures a process's resident memory from /proc, and records it as hidden facts of a profile.
//
// It never reads smaps: the kernel would hold the process's address-space lock while it walked a
// whole mapping, and stall every mmap, and the page faults queued behind it, for that long.
// These functions allocate a few KiB, open files, and may change errno.
#pragma once

#include "dump/profile.h"

#include <sys/types.h>

// In bytes. A fact is absent when it could not be measured.
#define FACT_MEMORY_ANONYMOUS "memory.anonymous" // RSS is the sum of these three
#define FACT_MEMORY_FILES "memory.files"
#define FACT_MEMORY_SHARED "memory.shared"
#define FACT_MEMORY_SWAPPED "memory.swapped"
#define FACT_MEMORY_STACKS "memory.stacks"           // the resident part of these two is anonymous
#define FACT_MEMORY_HEAP "memory.heap"               // all that jemalloc has mapped
#define FACT_MEMORY_LEDGER_FILE "memory.ledger_file" // among the files, or on tmpfs the shared

// jemalloc's own figures, which only the library can ask for. They count untouched pages too.
#define FACT_MEMORY_ALLOCATED "memory.allocated" // in size classes; thread caches are part of it
#define FACT_MEMORY_CACHED "memory.cached"
#define FACT_MEMORY_ACTIVE "memory.active" // the pages that hold it, with the slabs' free space
#define FACT_MEMORY_SLAB_FREE "memory.slab_free"
#define FACT_MEMORY_UNRETURNED "memory.unreturned"
#define FACT_MEMORY_METADATA "memory.metadata"

// Another thread may be changing it, so it is read atomically.
struct address_range {
    uint64_t start, end;
};

struct resident_request {
    pid_t pid; // 0 for this process
    uint64_t ledger_address;
    const struct address_range *heap; // NULL if it is not known where jemalloc's memory lies
    size_t heap_range_count;
};

struct resident {
    bool has_totals, has_stacks, has_heap;
    uint64_t anonymous_bytes, file_bytes, shared_bytes, swapped_bytes;
    uint64_t stack_bytes, heap_bytes, ledger_file_bytes;
};

// What cannot be read is left out, so it cannot fail.
struct resident resident_measure(const struct resident_request *request);
void resident_add_facts(const struct resident *resident, struct profile *profile);
