// Samples the threads that are blocked, through /proc. A blocked thread's stack stands still, so it
// can be read without stopping anything.
#pragma once

#include "tools/record/recording.h"

// Whether this user may read what is needed of the subject.
bool wait_sampler_check(const struct subject *subject, struct failure *failure);

// Looks at each thread once. Each look stands for `ns`.
void wait_sampler_look(struct recording *recording, uint64_t ns);
