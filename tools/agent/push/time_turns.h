// Records the kinds of time that `push` was asked for, one at a time and in turn, on a thread of
// its own, so that heaps and retries go on meanwhile.
#pragma once

#include "tools/record/recorder.h"

#include <pthread.h>

// It starts as time_turns_new makes it.
struct time_turns {
    struct record_kinds kinds;
    struct record_request request; // of the turn in progress, or the last
    uint64_t duration_ns;
    bool is_recording;
    pthread_t thread;
    int done; // readable once the turn has ended, or has been told to; otherwise -1
    struct profile *profile;
    struct failure failure;
};

// A turn lasts ten seconds, or half of a shorter interval between pushes.
struct time_turns time_turns_new(struct record_kinds kinds, uint64_t interval_ns);

// Starts the next kind, on the processes in `request`, whose list it takes over. It does nothing if
// there are none, or no kinds, or a turn is in progress.
void time_turns_begin(struct time_turns *turns, struct record_request request);

// Ends the turn in progress, early if `hurries`. On NULL, `failure` says why.
struct profile *time_turns_finish(struct time_turns *turns, bool hurries);
