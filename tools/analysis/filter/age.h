// Selects live objects by how long they had lived at the time of the dump.
#pragma once

#include "tools/analysis/stats/sampling.h"

// Keeps the samples whose age is within both bounds. It fails, with a message that names no file,
// if the column's samples have no birth times.
bool filter_by_age(struct profile *profile, const struct measure *measure, uint64_t least_ns,
                   uint64_t most_ns, struct failure *failure);
