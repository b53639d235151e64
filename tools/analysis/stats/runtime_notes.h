// What a profile cannot show of a language's runtime, and what would help.
#pragma once

#include "tools/analysis/stats/caveats.h"

// Says so if much of the heap is that of an interpreter whose own frames cannot be read.
void add_runtime_notes(struct caveats *caveats, const struct profile *profile);

// A sentence on the heap that the program's runtime maps for itself, or NULL if it has none.
const char *private_heap_advice(const struct profile *profile);
