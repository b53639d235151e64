// The ledger file of a process that was killed, or that still runs. Nothing here prints or exits.
#pragma once

#include "tools/proc/ledger_failure.h"

// Whether a file that starts with these bytes is a ledger.
bool is_ledger_file(const void *start, size_t size);

// Reads an open file, which messages call `name`. Returns NULL on failure.
struct profile *ledger_file_profile(int file, const char *name, bool peak, struct failure *failure);

// For a caller that reads the ledger in its own way. `*file` must last as long as the source.
struct ledger_source ledger_file_source(const int *file);

// Whether a process still has the open file mapped as its ledger.
bool ledger_file_is_in_use(int file);
