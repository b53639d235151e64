// Names the addresses of a recording.
#pragma once

#include "tools/record/time_sums.h"

// Gives a profile that has none the sums' mappings and locations. The locations keep their
// numbers. The file called `program` comes first among the mappings.
void time_sums_add_locations(const struct time_sums *sums, const char *program,
                             struct profile *profile);
