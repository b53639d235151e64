// Tells whose each dump in a directory is. Nothing here prints or exits.
#pragma once

#include "dump/profile/string_table.h"
#include "tools/analysis/stats/ending.h"
#include "tools/base/failure.h"
#include "tools/base/text_list.h"

#include <stdint.h>

struct catalogued_dump {
    const char *path; // lasts as long as the catalog
    uint32_t process; // an index into the catalog's processes
    int64_t time_ns;
    bool is_at_exit, is_by_timer, is_peak;
    struct dump_moment moment;
};

struct catalogued_process {
    int64_t began_ns;      // since 1970
    size_t first, latest;  // of its dumps, in the catalog's list
    size_t latest_running; // the same, less those taken as it ended, unless it has no other
};

// A zeroed one is empty.
struct dump_catalog {
    // Only whole dumps of one process, the oldest first: no sums, and no windows of time.
    ARRAY(struct catalogued_dump) dumps;
    ARRAY(struct catalogued_process) processes;
    size_t anonymous_count; // other tools' files, which name no process and are not listed

    struct string_table paths, runs; // all that were ever seen
    ARRAY(struct known_file) known;  // by the number of its path
};

// Makes the lists those of the directory as it is now. A file that has not changed since the last
// call is not read again. The catalog needs dump_catalog_end whatever the result.
bool dump_catalog_update(struct dump_catalog *catalog, const char *folder, struct failure *failure);
void dump_catalog_end(struct dump_catalog *catalog);

// Appends the path of one of the catalog's dumps. False when memory runs out.
bool dump_catalog_pick(const struct dump_catalog *catalog, size_t dump, text_list *paths);
