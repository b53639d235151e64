// Who keeps the free space in jemalloc's slabs resident. dump/memory/pinned.h finds what each
// sample claims of it, and the ledger's reader gives that to the sites.
#pragma once

#include "dump/ledger/read_sites.h"

// Adds the claims of the samples whose sites have been read to those sites, and copies what is left
// of the classes into the snapshot. It allocates, and takes no lock.
enum ledger_status place_pins(struct pins *pins, const struct site_reading *heap);
