// Sums profiles one at a time, holding only the sum and a little about the last one added.
#pragma once

#include "tools/analysis/merge/copier.h"
#include "tools/base/failure.h"

struct merger;
struct merger *merger_new(void);
// The same for the processes of a service, which share no sample. The sum keeps all labels, and the
// empty columns of a peak in their place.
struct merger *merger_new_for_service(void);

// The message names no file. After a failure the merger is good only for ending.
bool merger_add(struct merger *merger, const struct profile *profile, struct failure *failure);

// Frees the merger. The caller owns the sum, which has the sample types that all profiles share.
struct profile *merger_end(struct merger *merger);
