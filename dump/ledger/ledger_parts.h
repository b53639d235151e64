// Divides a ledger into parts that can be read one after another, in a fraction of the memory that
// all of it would take. It allocates.
#pragma once

#include "dump/ledger/snapshot.h"

// Every part is another pass over the samples and the stacks, so a limit keeps the time linear.
enum { LEDGER_MOST_PARTS = 8 };

// Returns how many parts there are: 1 if the ledger is small, or cannot be read. The last also
// takes the sites that are added later.
size_t ledger_divide(const struct ledger_source *source,
                     struct ledger_part parts[LEDGER_MOST_PARTS]);
