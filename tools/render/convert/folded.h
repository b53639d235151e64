// Folded stacks, for flame graph tools: "main;load;grow 4096", one line for each distinct stack.
#pragma once

#include "tools/analysis/names/names.h"
#include "tools/analysis/stats/sampling.h"

#include <stdio.h>

void print_folded(FILE *out, const struct measure *measure, struct namer *namer);
