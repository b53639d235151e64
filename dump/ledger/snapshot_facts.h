// Puts what a snapshot knows of its process, and of its own gaps, in a profile's facts.
#pragma once

#include "dump/ledger/snapshot_profile.h"

void snapshot_add_facts(const struct snapshot *snapshot, const struct profile_request *request,
                        struct profile *profile);
