// Reads what a request to `serve` is about. The caller has entered the feed.
#pragma once

#include "tools/agent/serve/feed.h"

enum reading_use {
    FOR_REPORT,  // the profile as `heaptally dump` would write it
    FOR_SCRAPER, // with no pid labels and, from processes, allocation totals that never fall
};

// Scans, and reads the process with this pid. For 0 that is the whole service if the feed is one,
// or else the root, or else the oldest that runs. With none running, it is the newest dump (of each
// process, for a service), or else the last that was killed. Returns NULL on failure.
struct profile *feed_read(struct feed *feed, pid_t pid, enum reading_use use,
                          struct failure *failure);

// Whether the profile has the totals of tools/agent/serve/cumulative.h.
bool has_cumulative_totals(const struct profile *profile);

// Before a worker that has ended is let go: adds its last allocations to the service's totals, if
// it has left a ledger file.
void feed_take_last_reading(struct feed *feed, const struct followed *member);
