// The two profiles that show a series' growth.
#pragma once

#include "tools/source/series.h"

// Two profiles to compare.
struct pair {
    struct profile *profiles[2]; // before and after
    char *names[2];
    struct caveats caveats;
};

// Of two arguments, or of one directory: its latest run from the first dump to the last before it
// began to end or, with --all, each process's first dump and its last. So a worker that has ended
// still shows what it grew by. The pair needs pair_end whatever the result.
bool pair_load(struct pair *pair, int count, char *const *arguments,
               const struct load_options *options, struct failure *failure);
void pair_end(struct pair *pair);
// For the series of one service: loads its pair if that is not simply its first and last moments,
// as when processes have come or gone. Otherwise the profiles stay NULL.
bool series_load_pair(struct series *series, struct pair *pair, struct failure *failure);
