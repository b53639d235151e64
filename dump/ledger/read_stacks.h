// Reads a ledger's stacks and all that they refer to: frames, functions and modules.
#pragma once

#include "dump/ledger/read_records.h"

struct read_stack {
    ledger_ref ref;
    struct profile_span frames; // in the snapshot's stack_frames
};

typedef ARRAY(struct read_stack) read_stack_list;

struct ref_set {
    uint64_t *bits;
    uint64_t end; // no ref is as large
};

// Adds to the snapshot, and fills `stacks`, whose items the caller frees. It reads the
// stacks that are `wanted`, or all if that is NULL.
enum ledger_status read_stacks(struct ledger_scan *scan, const struct ref_set *wanted,
                               struct snapshot *snapshot, read_stack_list *stacks);
