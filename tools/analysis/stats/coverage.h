// How much of a process's resident memory (RSS), or of its growth, the live heap explains. A report
// on the heap must not pass for one on the process when most of the memory is elsewhere.
// Nothing here allocates, prints or exits.
#pragma once

#include "dump/profile/profile.h"

// Where resident memory can be, grouped by what a user should do next.
enum place {
    PLACE_LIVE,      // in live objects, which is what a heap profile shows
    PLACE_ALLOCATOR, // jemalloc's padding, free space and records
    PLACE_ANONYMOUS, // it never came from malloc
    PLACE_FILES,     // mapped files and shared memory
    PLACE_STACKS,
    PLACE_PROFILER,
    PLACE_UNKNOWN,
    PLACE_COUNT
};

// One dump's account of its resident memory. It outlives the profile.
struct residence {
    bool is_known; // false wherever memory_account_of fails, so take it before any filter
    bool leaves_python_out, has_mappings;
    bool was_attached; // so most of RSS may be older than the profile
    bool is_sum;       // over several processes, which count the pages that they share again
    double bytes[PLACE_COUNT];
};

struct residence residence_of(const struct profile *profile);

struct coverage {
    bool is_known;
    bool is_growth;                         // the figures are changes between two dumps
    double resident_bytes, explained_bytes; // the second is the live heap's part of the first
    char sentence[160];                     // "" if nothing is known
    char warning[400];                      // "" unless most is elsewhere; it names the next step
};

struct coverage coverage_of(const struct residence *residence);
struct coverage coverage_between(const struct residence *before, const struct residence *after);
// For a series: that of the growth, unless RSS has hardly grown; then that of the last dump.
struct coverage coverage_of_series(const struct residence *first, const struct residence *last);
