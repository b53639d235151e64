// Gives a profile a snapshot's mappings and named locations. It allocates and reads files.
#pragma once

#include "dump/ledger/snapshot.h"
#include "dump/symbols/symbols.h"

// The profile must have none yet. Its locations are then numbered as the snapshot's frames are.
void snapshot_add_locations(const struct snapshot *snapshot, const struct symbol_search *search,
                            struct profile *profile);

// Adds one more, which has a name and stands for no code.
uint32_t snapshot_add_made_up_location(struct profile *profile, const char *name);
