// Samples the threads that are on a processor.
#pragma once

#include "tools/record/recording.h"

// Puts perf events on every thread of every subject. On failure the recording has none.
bool cpu_sampler_start(struct recording *recording, struct failure *failure);

// Tallies what the kernel has written since the last call. It does nothing without events.
void cpu_sampler_drain(struct recording *recording);
