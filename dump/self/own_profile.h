// This process's own profile. These calls allocate, read and write files and take no lock of ours,
// so any number may run at once. They are no cancellation points, and their memory is not sampled.
#pragma once

#include "dump/ledger/snapshot_profile.h"
#include "dump/self/dump_file.h"

struct own_profile {
    struct snapshot snapshot;
    struct profile *profile;
};

// How a dump learns where the process's memory is. Both may wait for any lock of the allocator's.
struct memory_survey {
    // Runs before a dump has taken any memory of its own, and puts facts in `findings`.
    void (*measure)(struct profile *findings);
    // Is told as each stretch of a dump's work starts and stops, to follow the memory it frees.
    void (*meter)(bool is_stopping);
};
extern const struct memory_survey *_Atomic own_profile_survey; // NULL for none

// Brackets work of the profiler's own on a host's thread. It nests, and leaves errno alone.
int own_work_begin(void);
void own_work_end(int cancel_state);

// These return 0, or -1 with errno set.
int own_profile_take(struct own_profile *own, const char *reason, bool peak);
void own_profile_end(struct own_profile *own);
int own_profile_dump(const char *reason, bool peak, const char *path, struct dump_file *file);

// For a dump that no caller waits for: a failure is reported on stderr, once until one succeeds.
bool own_profile_dump_or_warn(const char *reason, bool peak, struct dump_file *file);
