// Scrapers expect Go's mutex and block profiles at once, with totals that count from the start. So
// with contention turned on, a slow recording runs for as long as the server does.
#pragma once

#include "tools/agent/serve/feed.h"
#include "tools/record/recorder.h"

struct standing_recording;

// Returns NULL, with errno set, on failure.
struct standing_recording *standing_recording_start(struct feed *feed);
void standing_recording_stop(struct standing_recording *standing); // accepts NULL

// The totals so far, or NULL. Any thread may call it, but not from inside the feed.
struct profile *standing_recording_read(struct standing_recording *standing,
                                        struct failure *failure);

// Starts a recording of what the feed serves, or of the process `pid` in it unless that is 0. It
// enters and leaves the feed itself. Returns NULL on failure.
struct recording *feed_record(struct feed *feed, enum record_kind kind, pid_t pid,
                              uint64_t frequency, struct failure *failure);
