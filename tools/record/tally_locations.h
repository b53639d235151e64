// Names the addresses of a recording.
#pragma once

#include "tools/record/tally.h"

// Gives a profile that has none the tally's mappings and locations. The locations keep their
// numbers. The file called `program` comes first among the mappings.
void tally_add_locations(const struct tally *tally, const char *program, struct profile *profile);
