// Sums the profiles of a service's processes into one, for --all. What they hold in common after a
// fork counts once. tools/analysis/stats/members.h says what the sum holds beyond a plain profile.
// Nothing here prints or exits.
#pragma once

#include "dump/profile/profile.h"
#include "tools/base/failure.h"

// A scraper takes a row with new labels for a new row, so the pids of workers that come and go
// would make its totals drift.
enum process_labels { WITH_PID, WITHOUT_PID };

// Gives every sample the text labels that tell its process.
void label_with_process(struct profile *profile, enum process_labels labels);

// Takes the processes one at a time, and holds only the sum.
struct service_sum *service_sum_new(enum process_labels labels);
// Says that only one profile will be added, which spares the search for what is inherited.
void service_sum_expect_one(struct service_sum *sum);
// Takes the profile over. Parents come before their children: in the order of process_began_ns, and
// then of their pids. After a failure the sum is good only for ending.
bool service_sum_add(struct service_sum *sum, struct profile *profile, struct failure *failure);
// Frees `sum`, and returns its profile. That is NULL if nothing was added, or if adding failed.
struct profile *service_sum_end(struct service_sum *sum);
