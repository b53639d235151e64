// Allocation totals as a scraper needs them: no row ever falls, and none takes over what another
// has shown. A ledger's own rows do both, when it folds the totals of spent labels away.
#pragma once

#include "tools/agent/sites.h"

struct shown_row {
    struct site_totals totals; // only alloc_* is used
    char *labels;              // a label list
};

// A zeroed one has shown nothing.
struct cumulative {
    baseline last_read;
    ARRAY(struct shown_row) shown; // in the order of their keys
    size_t labelled_rows;
};

// Takes in a newer reading of the same run, and rewrites its alloc_* columns. Returns false when
// memory runs out.
bool cumulative_apply(struct cumulative *cumulative, struct sites *sites);
void cumulative_end(struct cumulative *cumulative);
