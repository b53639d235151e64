#include "tools/source/dump_catalog.h"

#include "dump/base/clock.h"
#include "dump/profile/heap_profile.h"
#include "tools/analysis/merge/inheritance.h"
#include "tools/analysis/merge/merge.h"
#include "tools/analysis/stats/facts.h"
#include "tools/base/memory.h"
#include "tools/source/directory.h"
#include "tools/source/load.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// What was learnt from reading a file.
struct known_file {
    uint64_t changed_ns; // 0 until it has been read
    uint32_t run;        // among the catalog's runs; 0 unless it is a whole dump of one process
    bool is_anonymous;
    int64_t began_ns;
    struct catalogued_dump dump;
};

static bool learn(struct dump_catalog *catalog, const char *path, struct known_file *file,
                  struct failure *failure) {
    struct profile *profile = load_file(path, false, failure);
    if (!profile)
        return false;
    const char *run = sole_fact(profile, FACT_RUN),
               *reason = profile_fact(profile, FACT_REASON) ?: "";
    bool is_sum = profile_fact(profile, FACT_MERGED) || is_merged_by_pprof(profile);
    file->run = run && !is_sum && !profile->duration_ns ? string_table_add(&catalog->runs, run) : 0;
    file->is_anonymous = !run && !is_sum;
    file->began_ns = process_began_ns(profile);
    file->dump = (struct catalogued_dump){.path = path,
                                          .time_ns = profile->time_ns,
                                          .is_at_exit = strcmp(reason, "exit") == 0,
                                          .is_by_timer = strcmp(reason, "timer") == 0,
                                          .is_peak = profile_fact(profile, FACT_PEAK),
                                          .moment = moment_of(profile)};
    profile_free(profile);
    return !catalog->runs.out_of_memory || fail(failure, "out of memory");
}

// Sets `*file` to NULL for one that has just been deleted, as KEEP does with old dumps.
static bool look_up(struct dump_catalog *catalog, const char *path, struct known_file **file,
                    struct failure *failure) {
    struct stat status;
    *file = NULL;
    if (stat(path, &status) != 0)
        return true;
    uint32_t number = string_table_add(&catalog->paths, path);
    if (!number || (number >= catalog->known.count &&
                    !ARRAY_EXTEND(catalog->known, number + 1 - catalog->known.count)))
        return fail(failure, "out of memory");
    struct known_file *known = &catalog->known.items[number];
    if (known->changed_ns != timespec_ns(status.st_ctim) &&
        !learn(catalog, string_table_get(&catalog->paths, number), known, failure))
        return access(path, F_OK) != 0;
    known->changed_ns = timespec_ns(status.st_ctim);
    *file = known;
    return true;
}

// For each of the catalog's runs, the index of its process plus 1, or 0.
typedef ARRAY(uint32_t) process_numbers;

static bool list_dump(struct dump_catalog *catalog, const struct known_file *file,
                      process_numbers *numbers) {
    size_t index = catalog->dumps.count;
    if (file->run >= numbers->count && !ARRAY_EXTEND(*numbers, file->run + 1 - numbers->count))
        return false;
    if (!numbers->items[file->run]) {
        struct catalogued_process *added = APPEND(catalog->processes);
        if (!added)
            return false;
        *added = (struct catalogued_process){file->began_ns, index, index, index};
        numbers->items[file->run] = catalog->processes.count;
    }
    struct catalogued_dump *dump = APPEND(catalog->dumps);
    if (!dump)
        return false;
    *dump = file->dump;
    dump->process = numbers->items[file->run] - 1;
    catalog->processes.items[dump->process].latest = index;
    return true;
}

static bool find_latest_running(struct dump_catalog *catalog) {
    struct dump_moment *moments = calloc(catalog->dumps.count + 1, sizeof *moments);
    if (!moments)
        return false;
    for (size_t i = 0; i < catalog->dumps.count; i++)
        moments[i] = catalog->dumps.items[i].moment;
    free(leave_out_endings(moments, catalog->dumps.count, 1));
    for (size_t i = 0; i < catalog->dumps.count; i++)
        if (!moments[i].is_left_out && !catalog->dumps.items[i].is_peak)
            catalog->processes.items[catalog->dumps.items[i].process].latest_running = i;
    free(moments);
    return true;
}

bool dump_catalog_update(struct dump_catalog *catalog, const char *folder,
                         struct failure *failure) {
    path_list paths = {0};
    process_numbers numbers = {0};
    catalog->dumps.count = catalog->processes.count = catalog->anonymous_count = 0;
    bool ok = expand_argument(folder, &paths, failure);
    for (size_t i = 0; ok && i < paths.count; i++) {
        struct known_file *file;
        if (!(ok = look_up(catalog, paths.items[i], &file, failure)) || !file)
            continue;
        catalog->anonymous_count += file->is_anonymous;
        ok = !file->run || list_dump(catalog, file, &numbers) || fail(failure, "out of memory");
    }
    ok = ok && (find_latest_running(catalog) || fail(failure, "out of memory"));
    free(numbers.items);
    path_list_end(&paths);
    return ok;
}

void dump_catalog_end(struct dump_catalog *catalog) {
    free(catalog->dumps.items);
    free(catalog->processes.items);
    free(catalog->known.items);
    string_table_end(&catalog->paths);
    string_table_end(&catalog->runs);
    *catalog = (struct dump_catalog){0};
}

bool dump_catalog_pick(const struct dump_catalog *catalog, size_t dump, text_list *paths) {
    const char **path = APPEND(*paths);
    if (path)
        *path = catalog->dumps.items[dump].path;
    return path;
}
