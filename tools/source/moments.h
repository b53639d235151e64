// Which dumps make up a series, and in what order. This is the only place that decides.
#pragma once

#include "tools/source/catalog.h"
#include "tools/source/load.h"

#define EXIT_IS_PASSED_OVER                                                                       \
    "dumps from when a process began to end are passed over, since destructors free what a leak " \
    "holds"

// One profile of a series: an argument, a directory's file, or the sum of a service's dumps.
struct moment {
    const char *argument; // NULL for one from a directory
    const char *folder;   // that directory
    file_list files;      // a directory's one, or the latest of each process that was running
    bool is_sum;
    const bool *heirs;       // as sum_dump_files takes them
    struct profile *held;    // read already, since a pipe or a process cannot give the same twice
    struct dump_facts facts; // zeroed for a sum
    size_t place;            // before the moments were arranged
    size_t run_place;        // of the first, by time, that it can be paired with
    bool is_left_out;        // its heap was being torn down, so it is no evidence of growth
    bool is_latest;          // the last that is not left out
    bool passes_over_exit;
};

typedef ARRAY(struct moment) moment_list;

// Appends a moment for each file or, if `is_service`, for each round of dumps, where the catalog's
// facts must have been read. Of more than `limit` rounds, it takes some that are evenly spaced.
void moments_add(moment_list *moments, struct catalog *catalog, bool is_service, size_t limit);
void moments_end(moment_list *moments);
// Unprepared. One that cannot be read gives CAUSE_LEFT_OUT.
struct profile *moment_load(struct moment *moment, const struct load_options *options,
                            struct failure *failure);
// Puts the oldest first, but the moments of one run together, and marks those that are left out.
// Returns leave_out_endings' sentence.
char *moments_arrange(moment_list *moments);
// Only the marking, and with `only_run` only of that run's moments.
char *moments_mark_endings(moment_list *moments, uint64_t only_run, size_t least_kept);
// What a message calls it.
const char *moment_name(const struct moment *moment);
