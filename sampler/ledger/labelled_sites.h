// The labelled parts of sites. There is no end to labels such as request ids, so these records have
// a budget of their own. When it is spent, those with nothing live are reused, the longest idle
// first. A table's owner guards it with a lock. Nothing here allocates.
#pragma once

#include "sampler/ledger/sites.h"

// Set `kind` and zero the rest.
struct labelled_table {
    enum ledger_kind kind;
    struct chains by_hash;
    struct ledger_appender appender;
    size_t appended_bytes;
    ledger_ref first_idle, last_idle; // a queue, through next_idle
    ledger_ref first_spare;           // a stack of unused records, through next_idle
    size_t spare_count;
};

// Finds the record or makes it, for a sample born at `born`. If all the budget is live, it counts
// the sample as one that lost its labels, and returns NULL.
struct ledger_labelled_site *labelled_site_for(struct labelled_table *table,
                                               const struct ledger_site *site,
                                               const struct label_text *labels, uint64_t born);

// To be called when a record is left with nothing live.
void labelled_site_rest(struct labelled_table *table, struct ledger_labelled_site *labelled);
