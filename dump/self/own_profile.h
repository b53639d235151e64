// This process's own profile. These calls read and write files and take no lock, so any number may
// run at once. Their memory is private: see dump/runtime/private_heap.h.
#pragma once

#include "dump/ledger/snapshot_profile.h"
#include "dump/memory/jemalloc_counters.h"
#include "dump/self/dump_file.h"

struct own_request {
    const char *reason; // for FACT_REASON
    bool peak;
    // For a jemalloc whose counters cannot be read from its memory. It may be NULL.
    bool (*ask_jemalloc)(struct jemalloc_counters *counters);
};

struct own_profile {
    struct snapshot snapshot;
    struct profile *profile;
};

// These return 0, or -1 with errno set. The first leaves its result in the thread's current heap.
// A NULL `path` takes the next name from HEAPTALLY_OUT.
int own_profile_take(struct own_profile *own, const struct own_request *request);
int own_profile_write(const struct profile *profile, const char *path);
int own_profile_dump(const struct own_request *request, const char *path);

// For a dump that no caller waits for: a failure is reported on stderr, once until one succeeds.
bool own_profile_dump_or_warn(const struct own_request *request, struct dump_file *file);
void own_profile_warn_of_failure(const char *path, int error);

// Every later profile has this as its FACT_ENDING. The first cause stands, until NULL clears it.
void own_profile_note_ending(const char *cause);
