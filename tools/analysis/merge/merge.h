// Sums profiles one at a time, holding only the sum and a little about the last one added.
#pragma once

#include "tools/analysis/merge/copier.h"

#define FACT_MERGED "merged" // how many profiles were summed

struct merger;

// Returns NULL when memory runs out.
struct merger *merger_new(void);
// The same for profiles that share no sample, of which the sum keeps these labels. It also keeps
// the empty columns of a peak in their place, so its caller must mark a sum that has a peak in it.
struct merger *merger_new_disjoint(enum kept_labels labels);

// Returns NULL, or why the profile cannot be added. After that the merger is good only for ending.
const char *merger_add(struct merger *merger, const struct profile *profile);

// Frees the merger. The caller owns the sum, which has the sample types that all profiles share.
struct profile *merger_end(struct merger *merger);
