// Which dumps make up a series, or the pair that shows its growth. This is the only place that
// decides. It hands over one profile at a time.
#pragma once

#include "tools/analysis/stats/caveats.h"
#include "tools/source/catalog.h"
#include "tools/source/load.h"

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

enum series_use {
    SERIES_TO_SUM,   // as given. With --all, a directory is one profile
    SERIES_TO_JUDGE, // arranged, and without those that are left out
    SERIES_TO_CHART, // arranged, and at most `most_moments` of a service
};

// Starts zeroed, but for the first three.
struct series {
    const struct load_options *options;
    enum series_use use;
    size_t most_moments;
    moment_list moments;
    char *ending_note; // says what is left out as torn down; NULL if nothing is
    // The rest is private.
    ARRAY(struct catalog *) catalogs;
    const char *sole_argument;
    struct symbolizer *symbolizer;
    size_t next, loaded_count;
    filter_set used_filters;
};

// The series needs series_end whatever the result.
bool series_open(struct series *series, int count, char *const *arguments, struct failure *failure);
void series_end(struct series *series);

struct loaded_moment {
    struct profile *profile; // ready for a report; the caller frees it
    const char *name;        // lasts as long as the series
    const struct moment *moment;
};

// Loads the next moment that can be read. After the last one, it leaves the profile NULL.
bool series_next(struct series *series, struct loaded_moment *loaded, struct failure *failure);
// Call these after the last moment. They add the warnings of files that were left out.
void series_warn(const struct series *series, struct profile *profile);
void series_add_warnings(const struct series *series, struct caveats *caveats);

// Two profiles to compare.
struct pair {
    struct profile *profiles[2]; // before and after
    char *names[2];
    struct caveats caveats;
};

// Of two arguments, or of one directory: its latest run from the first dump to the last before it
// began to end or, with --all, each process's first dump and its last. So a worker that has ended
// still shows what it grew by. The pair needs pair_end whatever the result.
bool pair_load(struct pair *pair, int count, char *const *arguments,
               const struct load_options *options, struct failure *failure);
void pair_end(struct pair *pair);
// For the series of one service: loads its pair if that is not simply its first and last moments,
// as when processes have come or gone. Otherwise the profiles stay NULL.
bool series_load_pair(struct series *series, struct pair *pair, struct failure *failure);

// The steps, for a caller that keeps a catalog or profiles of its own.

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
