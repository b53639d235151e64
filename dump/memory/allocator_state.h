// What jemalloc's pages are for, as hidden facts of a profile. It is read from the memory of this
// process, another one or a core dump. These functions allocate, take no lock, and may change
// errno.
#pragma once

#include "dump/base/size_class.h"
#include "dump/memory/jemalloc_counters.h"
#include "dump/memory/page_counter.h"
#include "dump/profile/profile.h"

// In bytes, touched or not. They are absent if jemalloc's counters could not be read.
#define FACT_MEMORY_HELD "memory.held"   // by the program: its live objects with their padding
#define FACT_MEMORY_SPARE "memory.spare" // the part of that which is large objects' spare pages
#define FACT_MEMORY_CACHED "memory.cached"
#define FACT_MEMORY_SLAB_FREE "memory.slab_free"
#define FACT_MEMORY_UNRETURNED "memory.unreturned"
#define FACT_MEMORY_LEFT_BY_DUMPS "memory.left_by_dumps" // more such pages; only in older dumps
#define FACT_MEMORY_METADATA "memory.metadata"

// The fields of struct size_classes.
#define FACT_CLASSES_PAGE "size_classes.page"
#define FACT_CLASSES_SPARE "size_classes.spare"
#define FACT_CLASSES_LARGE_IN_PAGES "size_classes.large_in_pages"

struct allocator_state {
    struct memory_source source;
    uint64_t handle_address;
    bool has_counters;
    struct jemalloc_counters counters;
    unsigned leaf_count; // of its page map; 0 if that is not known
    struct size_classes classes;
    bool asks_for_huge_pages;
};

// The classes of jemalloc 5.3.0 as it is usually built, for a source that does not say.
struct size_classes usual_size_classes(void);

// `handle_address` is the ledger's LEDGER_ADDRESS_JEMALLOC, and may be 0. It cannot fail: if
// jemalloc's state cannot be read, it has no counters.
struct allocator_state allocator_state_read(struct memory_source source, uint64_t handle_address);

// How many of the free bytes that jemalloc keeps are seen not to be resident. The source must still
// be open.
uint64_t allocator_untouched_free_bytes(const struct allocator_state *state,
                                        struct page_counter *counter);

void allocator_state_add_facts(const struct allocator_state *state, struct profile *profile);
