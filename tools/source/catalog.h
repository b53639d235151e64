// What a directory holds: its dumps in order of time, whose each is, and which cannot be read. Each
// file's facts are read once. series.h makes moments of them.
#pragma once

#include "tools/analysis/merge/service.h"
#include "tools/analysis/stats/ending.h"

// All that decides where a profile belongs in a series.
struct dump_facts {
    int64_t time_ns, began_ns; // since 1970
    int64_t pid;
    uint64_t run;     // a hash; 0 unless it is a whole dump of one process: no sum, and no window
    uint64_t pairing; // as pairing_key gives it
    uint64_t program; // a hash of the name that it was started as; 0 for a forked child
    bool has_run, is_anonymous; // the second: another tool's, which names no process
    bool is_at_exit, is_by_timer, is_peak;
    struct dump_moment moment;
};

struct dump_facts dump_facts_of(const struct profile *profile);

struct dump_file {
    char *path;
    uint64_t listed_ns;  // the time that it states, or else its date
    uint64_t changed_ns; // tells it from a later file of that name
    char *problem;       // why it is left out, or NULL
    bool is_gone;        // deleted since it was listed, as KEEP does with old dumps
    bool has_facts;
    struct dump_facts facts;
    uint32_t process; // among the catalog's, if the facts have a `run`
};

typedef ARRAY(struct dump_file *) file_list;

struct catalogued_process {
    int64_t began_ns;
    size_t first, latest;  // of its dumps, in the catalog's `dumps`
    size_t latest_running; // the same, less those taken as it ended, unless it has no other
};

// A zeroed one is empty. Pointers to its files last until it is listed again.
struct catalog {
    ARRAY(struct dump_file) files; // the oldest first
    bool is_of_ledgers;            // the directory has no dumps, so these are its ledger files
    // catalog_read_facts fills the rest.
    file_list readable;
    file_list dumps; // of those, the ones whose facts have a `run`
    ARRAY(struct catalogued_process) processes;
    size_t anonymous_count;
};

bool names_directory(const char *argument);

// Lists the directory as it is now. It keeps what is known of files that have not changed, and
// forgets those that have gone. It fails if there is none.
bool catalog_list(struct catalog *catalog, const char *folder, struct failure *failure);
// Fails if no file can be read.
bool catalog_read_facts(struct catalog *catalog, struct failure *failure);
void catalog_end(struct catalog *catalog);

// Says, in the profile's warnings and in FACT_LEFT_OUT, which files have been left out so far.
void catalog_warn(const struct catalog *catalog, struct profile *profile);

// The rest return NULL on failure. A file that cannot be read gives CAUSE_LEFT_OUT.
struct profile *dump_file_load(struct dump_file *file, bool peak, struct failure *failure);
// Sums those that can be read, each of which is of another process. If `heirs` is not NULL, it
// says by process whether what that inherited counts.
struct profile *sum_dump_files(file_list *files, const bool *heirs, bool peak,
                               enum process_labels labels, struct failure *failure);
// The newest file that can be read or, with `all`, the sum of each process's newest.
struct profile *catalog_load_latest(struct catalog *catalog, const char *folder, bool all,
                                    bool peak, enum process_labels labels, struct failure *failure);

// Passes on a profile that is a peak if one is wanted. It frees any other, and fails.
struct profile *check_peak(struct profile *profile, bool peak, const char *name,
                           struct failure *failure);
// Refuses several ledger files, which are of as many processes, unless they are to be summed.
bool check_ledgers(const struct catalog *catalog, const char *folder, bool all,
                   struct failure *failure);
