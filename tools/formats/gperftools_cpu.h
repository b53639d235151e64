// Reads the binary file that gperftools' CPU profiler writes (CPUPROFILE=).
#pragma once

#include "dump/profile/profile.h"
#include "tools/base/failure.h"

bool is_gperftools_cpu(const void *bytes, size_t size);

// Returns NULL on failure. The message names no file.
struct profile *gperftools_cpu_read(const void *bytes, size_t size, struct failure *failure);
