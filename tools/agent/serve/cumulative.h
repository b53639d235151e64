// Allocation totals as a scraper needs them. It subtracts what it saw last, row by row, so no row
// may fall or vanish, and none may take over what another has shown. A ledger's own rows do that
// when it reuses the record of spent labels, and a service's do when a worker ends. So this keeps
// totals of its own, and adds to them what each process has allocated since it was last read.
#pragma once

#include "tools/agent/serve/row_sizes.h"
#include "tools/agent/sites.h"
#include "tools/base/key_table.h"

// In what cumulative_show gives: FACT_SAMPLES_DROPPED, with that of the processes that have ended.
#define FACT_DROPPED_EVER "samples_dropped_ever"

// The last reading of one process.
struct last_reading {
    uint64_t run;
    int64_t heap_started_ns; // the same for all that descend from one exec
    baseline totals;
    int64_t dropped_samples;
    bool counts_inherited;
    bool has_ended;
};

struct row_state {
    int64_t hidden_bytes; // allocated at this stack, and shown under FRAME_OTHER
    bool is_shown;
};

// A zeroed one has shown nothing.
struct cumulative {
    struct copier rows;             // its copy has a sample for each row, shown or not
    ARRAY(struct row_state) states; // one for each of those
    struct key_table labelled; // shown rows with labels: their stack's sample, and their labels
    size_t shown_count;
    struct row_sizes sizes; // of the shown rows
    double allocated_bytes; // in all
    int64_t dropped_samples;
    ARRAY(struct last_reading) readings;
};

enum lineage {
    MAY_BE_ELDEST, // what it inherited counts, unless a relative has been taken in before it
    IS_LATECOMER,  // its allocations count from its fork
};

// Takes in a newer reading of a process, whose allocation totals it may spoil. Relatives must come
// oldest first.
void cumulative_take_in(struct cumulative *cumulative, uint64_t run, struct profile *profile,
                        enum lineage lineage);
// No more readings of this process will come. What it has allocated stays in the totals.
void cumulative_retire(struct cumulative *cumulative, uint64_t run);

// A profile with these allocation totals, in fewer than STORE_MAX_SAMPLES rows, and with what is
// live in `reading`, which it frees.
struct profile *cumulative_show(struct cumulative *cumulative, struct profile *reading);

void cumulative_end(struct cumulative *cumulative);
