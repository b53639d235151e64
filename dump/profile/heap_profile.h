// What the numbers, labels and facts of a heaptally profile mean.
//
// A site (a stack and its text labels) has one sample with its alloc_* totals and no `born` label.
// Each live allocation that was picked has one with its inuse_* weights and the labels `bytes` and
// `born`. A peak profile has only inuse_* values, one sample for each site, with no variance.
#pragma once

enum heap_type {
    HEAP_ALLOC_OBJECTS,
    HEAP_ALLOC_SPACE,
    HEAP_INUSE_OBJECTS,
    HEAP_INUSE_SPACE,
    HEAP_TYPE_COUNT
};

// Further types follow those four in a profile that has them.
//
// A site's sample also has what was live there at the high-water mark, and the free space in slabs
// that its objects keep resident. What no site explains of that has a sample for each size.
#define TYPE_PEAK_OBJECTS "peak_objects"
#define TYPE_PEAK_SPACE "peak_space"
#define TYPE_PINNED_SPACE "pinned_space"
#define FRAME_UNEXPLAINED "[unexplained, " // and "96 B objects]"
// Each range that the program has mapped is a sample with the labels `bytes` and `born`. A peak has
// one for each site instead, at the high-water mark of mapped_space.
#define TYPE_MAPPED_SPACE "mapped_space"
#define TYPE_MAPPED_RESIDENT "mapped_resident" // absent where pages could not be counted
// Each cell of a stack's histogram of freed objects is a sample with the three labels below.
#define TYPE_FREED_OBJECTS "freed_objects"
#define TYPE_TEMPORARY_OBJECTS "temporary_objects" // freed before their thread allocated again
#define LABEL_LIFETIME "lifetime"                  // their mean, in nanoseconds
#define LABEL_SMALLEST "smallest"                  // of their sizes
#define LABEL_LARGEST "largest"                    // absent if it is the same

#define LABEL_BYTES "bytes"   // the size that was asked for
#define LABEL_BORN "born"     // nanoseconds after FACT_STARTED; unique within a run
#define LABEL_MERGED "merged" // on exact samples folded into one: how many. `born` is the earliest
// 1 on what a forked child has from its parent: on live samples, and on a site's totals up to the
// fork. What the child allocates at the same stack afterwards is a site of its own.
#define LABEL_INHERITED "inherited"
// 1 on a live sample that stands for objects in Python's pools. Only the sample itself is
// jemalloc's.
#define LABEL_POOLED "pooled"
// 1 on a live sample of a kind that Python reuses without freeing it: a dict, list, tuple or float.
// Its stack is that of its first use.
#define LABEL_RECYCLED "recycled"

// Functions that stand for something other than code.
#define FRAME_CUT "[cut]"           // the outermost frame of a stack that is not whole
#define FRAME_OVERFLOW "[overflow]" // the only frame of what found no room under the memory cap
#define FRAME_PYTHON_POOLS "[Python's pools]" // the only frame of their mappings

// The file of the mapping that holds the frames of Python code, which have no addresses.
#define MAPPING_PYTHON "[python]"

#define FACT_RUN "run" // random; new at fork and exec. Dumps that share it can be paired
#define FACT_PROGRAM "program"
#define FACT_PID "pid"
#define FACT_HOST "host"
// One of signal, timer, exit, call, growth, limit, process, window, ledger and core.
#define FACT_REASON "reason"
// Only if the program had begun to end: a fatal signal's name, such as SIGTERM, or the value below.
#define FACT_ENDING "ending"
#define FACT_ENDING_EXIT "exit"    // destructors may have run
#define FACT_WARNING "warning"     // a sentence that every report shows; may repeat
#define FACT_WARNING_OF "warning." // and a type's name: one that only reports of that type show
#define FACT_STARTED "started"     // when the heap began, in nanoseconds since 1970; fork keeps it
#define FACT_UPTIME "uptime"       // nanoseconds from then to the dump, on the clock of `born`
#define FACT_FORKED "forked"       // in a forked child: the moment of the fork, on that clock
#define FACT_OWN_MALLOC "own_malloc" // present if the allocator is not heaptally's jemalloc
// Present if FACT_STARTED is the moment of an attach: the process's anonymous bytes then.
#define FACT_ATTACHED "attached"
#define FACT_MERGED "merged" // in a sum: how many profiles are in it
// The profile's period is the rate at the dump. These bound every rate that has been in force.
#define FACT_FINEST_RATE "finest_rate"
#define FACT_COARSEST_RATE "coarsest_rate"
#define FACT_UNSAMPLED "unsampled" // present if some time was spent at rate 0
#define FACT_FILTERED "filtered"   // present if a filter took away samples, or their sizes
#define FACT_LEFT_OUT "left_out"   // how many files or processes could not be read for this profile
#define FACT_SAMPLES_TAKEN "samples_taken" // since the start
#define FACT_SAMPLES_LIVE "samples_live"
#define FACT_SAMPLES_DROPPED "samples_dropped" // picked, but with no room to follow them
// In a dump that a process wrote itself, if it has had children: how many were running, and the
// most resident bytes that one of those that had ended ever took.
#define FACT_CHILDREN_RUNNING "children.running"
#define FACT_CHILDREN_RSS "children.rss"
#define FACT_GO "go" // present if the program has Go's runtime
#define FACT_LEDGER_BYTES "ledger_bytes"
#define FACT_PEAK "peak" // present in a peak profile: its moment, on the clock of `born`
#define FACT_PEAK_BYTES "peak_bytes" // the high-water mark so far, in any profile
#define FACT_PEAK_BORN "peak_born"   // its moment, beside peak_space
// Present if the mark moved during the dump. The live heap is then the peak, and peak_space a mix.
#define FACT_PEAK_MOVED "peak_moved"
#define FACT_MAPPED_PEAK "mapped_peak" // in a peak profile: the moment of the mappings' own peak
// For the account of RSS: the part of mapped_resident that is anonymous and private, and the part
// of that which also passes for stacks.
#define FACT_MAPPED_ANONYMOUS "memory.mapped"
#define FACT_MAPPED_STACKS "memory.mapped_stacks"
#define FACT_MAPPED_POOLS "memory.mapped_pools" // of the first, Python's pools, if sampled
// Present if an interpreter keeps objects in pools of its own, with one of these values:
#define FACT_PYTHON_POOLS "python.pools"
#define POOLS_SAMPLED "sampled"
#define POOLS_OFF "off"       // by HEAPTALLY_PYTHON=0
#define POOLS_UNSEEN "unseen" // a warning says why
