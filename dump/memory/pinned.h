// Finds how much free space in slabs each live sample keeps resident. It allocates, takes no lock
// and may change errno.
#pragma once

#include "dump/ledger/snapshot.h"

// Fills `pins` for a ledger_source, or leaves it empty if jemalloc's state cannot be read.
void pins_measure(struct pins *pins, const struct ledger_source *ledger,
                  struct memory_source memory);
void pins_end(struct pins *pins);

// snapshot_read, with those.
enum ledger_status snapshot_read_with_pins(const struct ledger_source *ledger,
                                           struct memory_source memory, struct snapshot *snapshot);
