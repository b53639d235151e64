// Reads a ledger's stacks and all that they refer to: frames, functions and modules.
#pragma once

#include "dump/ledger/read_records.h"

struct read_stack {
    ledger_ref ref;
    struct profile_span frames; // in the snapshot's stack_frames
};

typedef ARRAY(struct read_stack) read_stack_list;

// Adds to the snapshot, and fills `stacks`, whose items the caller frees.
enum ledger_status read_stacks(struct ledger_scan *scan, struct snapshot *snapshot,
                               read_stack_list *stacks);
