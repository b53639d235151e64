// Decodes an unpacked pprof file, and trusts nothing in it. Nothing here prints or exits.
#pragma once

#include "dump/profile/profile.h"
#include "tools/base/failure.h"

// Returns NULL on failure. The variances are those that the file carries (dump/profile/variance.h),
// or else those of estimate_variances.
struct profile *pprof_read(const void *bytes, size_t size, struct failure *failure);

// Only the types, times and facts, and one sample with no stack that has the totals. It is quicker.
struct profile *pprof_read_outline(const void *bytes, size_t size, struct failure *failure);
