// What the sum of a service's processes says of itself, beyond the facts of any merged profile.
#pragma once

#include "tools/analysis/merge/service.h"

// When the oldest heap began, since 1970: the zero of the service's clock.
int64_t service_started_ns(const profile_list *profiles);
// What to add to a time on one process's clock, to put it on that of the service.
int64_t service_clock_offset_ns(int64_t service_start_ns, const struct profile *profile);

// The list has the oldest process first.
void service_add_facts(const profile_list *profiles, double inherited_bytes, struct profile *sum);
