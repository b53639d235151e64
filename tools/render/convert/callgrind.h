// Callgrind's format, for KCachegrind and callgrind_annotate. Each sample type is an event.
#pragma once

#include "tools/analysis/names/names.h"
#include "tools/analysis/stats/sampling.h"

#include <stdio.h>

// `measure` is the first event. No value may be negative, and `namer` must not group by label.
void print_callgrind(FILE *out, const struct measure *measure, struct namer *namer);
