// How much memory a scan may take. It may share a cgroup with the process that it looks at, and
// must not be the reason that the kernel kills that process.
#pragma once

#include "tools/base/failure.h"

#include <stdint.h>

// What is free on this machine and under each memory limit of this command's cgroups.
uint64_t free_memory_bytes(void);

// Fails, with both figures and what to do, unless `needed_bytes` is within the allowance.
bool allowance_covers(uint64_t allowed_bytes, uint64_t needed_bytes, const char *name,
                      struct failure *failure);
