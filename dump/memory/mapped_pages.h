// Counts how much of each of the program's own mappings is resident. It allocates, opens files and
// may change errno, and takes no lock.
#pragma once

#include "dump/ledger/snapshot.h"

#include <sys/types.h>

// Fills the snapshot's `residency`, or leaves it empty if the pages cannot be counted. A `pid` of 0
// is this process.
void mapped_pages_count(struct snapshot *snapshot, pid_t pid);
