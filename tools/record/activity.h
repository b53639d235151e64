// The part of a wall-clock profile in which a thread did not wait. /proc shows no stack for it
// then, and does not tell running from being queued. CPU samples give the stacks, and the
// scheduler's totals give the rest.
#pragma once

#include "tools/record/recording.h"

// For a look that found the thread running or queued, and stands for so much time.
void activity_note_look(struct thread *thread, uint64_t ns);
// For a CPU sample, which is in the sums already.
void activity_note_sample(struct thread *thread, const struct time_sums_key *key);

// Tallies the time that neither a wait nor a CPU sample stands for.
void activity_settle(struct recording *recording, const struct subject *subject,
                     struct thread *thread);
