// Narrows a snapshot to what was allocated since an earlier one of the same run.
#pragma once

#include "dump/ledger/snapshot.h"

// Takes the allocated totals and lifetimes of `earlier` from those of `later`.
void snapshot_subtract_allocated(struct snapshot *later, const struct snapshot *earlier);
