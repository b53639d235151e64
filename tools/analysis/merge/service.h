// Sums the profiles of a service's processes into one, for --all. What they hold in common after a
// fork counts once. tools/analysis/stats/members.h says what the sum holds beyond a plain profile.
// Nothing here prints or exits.
#pragma once

#include "dump/profile/profile.h"
#include "tools/base/failure.h"

// One profile for each process.
typedef ARRAY(struct profile *) profile_list;

// Frees the profiles too.
void profile_list_end(profile_list *profiles);
// Takes the profile over, even when it returns false because memory has run out.
bool profile_list_add(profile_list *profiles, struct profile *profile);

// Puts parents before their children.
void sort_oldest_first(profile_list *profiles);

// A scraper takes a row with new labels for a new row, so the pids of workers that come and go
// would make its totals drift.
enum process_labels { WITH_PID, WITHOUT_PID };

// Gives every sample the text labels that tell its process.
void label_with_process(struct profile *profile, enum process_labels labels);

// Ends the list, which must not be empty. Returns NULL on failure.
struct profile *service_sum(profile_list *profiles, enum process_labels labels,
                            struct failure *failure);
