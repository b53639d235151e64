// The records that perf events write, as perf_event_open(2) lays them out.
#pragma once

#include "tools/proc/thread_files.h"
#include "tools/record/code_map.h"
#include "tools/record/registers.h"
#include "tools/record/stack_memory.h"

#include <linux/perf_event.h>

// What events must ask for. Other records end with the first three, by `sample_id_all`.
#define CPU_SAMPLE_FIELDS                                                          \
    (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_REGS_USER | \
     PERF_SAMPLE_STACK_USER)

enum cpu_record_kind {
    CPU_SAMPLE,
    CPU_MAPPED,
    CPU_RENAMED,
    CPU_EXECUTED,
    CPU_STARTED,
    CPU_ENDED,
    CPU_LOST,
};

// What it points to lasts until the next record is taken.
struct cpu_record {
    enum cpu_record_kind kind;
    struct thread_id id;
    uint64_t time_ns; // on CLOCK_REALTIME
    // A sample:
    size_t ring;
    uint64_t event_id; // of the event that was opened, also where it was inherited
    bool is_in_kernel;
    struct registers registers; // with none known if the thread no longer had any
    struct stack_memory stack;
    size_t wanted_stack_bytes;
    // The others:
    const char *text; // a path, or the thread's name
    struct code_mapping mapping;
    uint64_t inode;
    struct thread_id parent;
    uint64_t lost_count;
};

// Where a record has its time, from the header alone.
size_t cpu_record_time_offset(const struct perf_event_header *header);

// False for a record of another kind.
bool cpu_record_parse(const struct perf_event_header *header, struct cpu_record *record);
