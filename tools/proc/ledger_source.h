// What processes, ledger files and core dumps have in common as sources of a ledger.
#pragma once

#include "dump/ledger/snapshot_profile.h"
#include "tools/proc/ledger_failure.h"

#define ANCHOR_PAGE_BYTES 4096

// Reads exactly `size` bytes at an offset in a file, or returns false.
bool read_exactly(int file, uint64_t offset, void *buffer, size_t size);

// Looks for the anchor in `size` bytes of memory from `address`, which a file holds from `offset`.
// On success its path is a proper string.
bool anchor_find(int file, uint64_t offset, uint64_t address, uint64_t size,
                 struct ledger_anchor *anchor);

// Reads the whole ledger and names its frames. Returns NULL on failure.
struct profile *ledger_source_profile(const struct ledger_source *source, const char *name,
                                      const struct profile_request *request,
                                      struct failure *failure);
