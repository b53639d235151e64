// The branch of load.c for sources that hold a ledger: processes, ledger files and core dumps.
// Nothing here prints or exits. On failure the result is NULL, and the message names the source.
#pragma once

#include "dump/profile/profile.h"
#include "tools/base/failure.h"

#include <sys/types.h>

struct profile *load_process(pid_t pid, bool peak, struct failure *failure);

// Both are false if the contents are neither a ledger nor a core dump, and else set *profile.
// The first reads only the parts that it needs, and takes no pipe and nothing gzipped.
bool load_ledger_in_place(int file, const char *name, bool peak, struct profile **profile,
                          struct failure *failure);
bool load_ledger_from_bytes(const void *bytes, size_t size, const char *name, bool peak,
                            struct profile **profile, struct failure *failure);
