// Words what the ledger's reader reported about a process, a ledger file or a core dump.
#pragma once

#include "dump/ledger/snapshot.h"
#include "tools/base/failure.h"

// `status` is not LEDGER_OK, and `name` is a file's name or "process 123". Returns false, so that a
// caller can return its result.
bool fail_ledger_status(struct failure *failure, const char *name, enum ledger_status status,
                        const struct ledger_header *header);
