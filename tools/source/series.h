// From arguments to a series, which it hands over one profile at a time.
#pragma once

#include "tools/analysis/stats/caveats.h"
#include "tools/source/moments.h"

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
// One step of series_open: it adds a directory's moments, unarranged.
bool series_add_directory(struct series *series, const char *folder, struct failure *failure);

struct loaded_moment {
    struct profile *profile; // ready for a report; the caller frees it
    const char *name;        // lasts as long as the series
    const struct moment *moment;
};

// Loads the next moment that can be read. After the last one, it leaves the profile NULL.
bool series_next(struct series *series, struct loaded_moment *loaded, struct failure *failure);
// Readies a profile for a report, as series_next does.
bool series_prepare(struct series *series, struct profile *profile, const char *name,
                    struct failure *failure);
// Call these after the last moment. They add the warnings of files that were left out.
void series_warn(const struct series *series, struct profile *profile);
void series_add_warnings(const struct series *series, struct caveats *caveats);
