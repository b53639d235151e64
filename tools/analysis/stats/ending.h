// Tells which dumps were taken while their program ended. Destructors and an interpreter's shutdown
// free what a leak held, so such a dump would clear the very memory that was being looked for.
// Nothing here prints or exits.
#pragma once

#include "dump/profile/profile.h"

// Whether the dump says that it was taken at exit, or after exit had begun. A peak never does.
bool is_ending(const struct profile *profile);

// The same, or whether it is the sum of a service in which that is so of some process.
bool has_ending_process(const struct profile *profile);

// For a report that only shows such a dump, and for one that judges growth by it.
#define ENDING_NOTE \
    "This dump was taken at exit, so it lacks whatever the program freed as it ended."
#define ENDING_WARNING                                                                         \
    "the last dump was taken at exit, so a leak that destructors or a shutdown free does not " \
    "show; take dumps while the program runs"

// What is needed of one dump in a series.
struct dump_moment {
    uint64_t run; // a hash of the run's id; 0 if it is not one moment of one run
    double uptime_ns, live_bytes, allocated_bytes, rate_bytes;
    bool is_ending;
    bool is_by_call;  // the program chose the moment itself
    bool is_left_out; // set by leave_out_endings
};

struct dump_moment moment_of(const struct profile *profile);

// Marks each run's dumps from the time that it began to end, unless that leaves it fewer than
// `least_kept`. Besides those that say so, they are the dumps just before, in which the heap was
// already falling: a program may tear itself down before it calls exit. The order does not matter.
// Returns a sentence that says what was left out, which the caller frees, or NULL if nothing was.
char *leave_out_endings(struct dump_moment *moments, size_t count, size_t least_kept);
