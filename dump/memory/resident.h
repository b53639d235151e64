// Measures a process's resident memory from /proc, and records it as hidden facts of a profile.
//
// It never reads smaps: the kernel would hold the process's address-space lock while it walked a
// whole mapping, and stall every mmap, and the page faults queued behind it, for that long.
// These functions allocate, open files, and may change errno. They take no lock.
#pragma once

#include "dump/memory/untouched.h"

#include <sys/types.h>

// In bytes. A fact is absent when it could not be measured.
#define FACT_MEMORY_ANONYMOUS "memory.anonymous" // RSS is the sum of these three
#define FACT_MEMORY_FILES "memory.files"
#define FACT_MEMORY_SHARED "memory.shared"
#define FACT_MEMORY_SWAPPED "memory.swapped"
#define FACT_MEMORY_STACKS "memory.stacks"           // resident, among the anonymous
#define FACT_MEMORY_LEDGER_FILE "memory.ledger_file" // among the files, or on tmpfs the shared
#define FACT_MEMORY_INDEXES "memory.indexes"     // the part of ledger_bytes that may be untouched
#define FACT_MEMORY_UNTOUCHED "memory.untouched" // live and requested, but not resident
#define FACT_MEMORY_UNTOUCHED_PADDING "memory.untouched_padding"
#define FACT_MEMORY_UNTOUCHED_FREE "memory.untouched_free" // among those not yet returned
#define FACT_MEMORY_HUGE_PAGES "memory.huge_pages"         // present if the heap may have them

struct resident_request {
    pid_t pid; // 0 for this process
    const struct ledger_source *ledger;
    uint64_t ledger_address;
    const struct allocator_state *allocator;
};

struct resident {
    bool has_totals, has_stacks, has_untouched, has_huge_pages;
    uint64_t anonymous_bytes, file_bytes, shared_bytes, swapped_bytes;
    uint64_t stack_bytes, ledger_file_bytes, index_bytes, untouched_free_bytes;
    struct untouched untouched;
};

// NULL if the process's pages cannot be counted safely, or memory runs out.
struct page_counter *page_counter_open(pid_t pid);
void page_counter_close(struct page_counter *counter);

// What cannot be read is left out, so it cannot fail.
struct resident resident_measure(const struct resident_request *request);
void resident_add_facts(const struct resident *resident, struct profile *profile);

// Adds the whole account of this process, whose ledger starts at `header`. If its jemalloc's state
// cannot be read, `ask_jemalloc` is called for the counters, unless it is NULL.
void add_own_memory_facts(const struct ledger_source *ledger, const struct ledger_header *header,
                          bool (*ask_jemalloc)(struct jemalloc_counters *counters),
                          struct profile *profile);
