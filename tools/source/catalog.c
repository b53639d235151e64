#include "tools/source/catalog.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "dump/base/clock.h"
#include "dump/profile/heap_profile.h"
#include "tools/analysis/merge/inheritance.h"
#include "tools/analysis/stats/comparison.h"
#include "tools/analysis/stats/facts.h"
#include "tools/base/human.h"
#include "tools/base/key_table.h"
#include "tools/base/memory.h"
#include "tools/base/progress.h"
#include "tools/base/stable_hash.h"
#include "tools/formats/pprof_fields.h"
#include "tools/proc/pid.h"
#include "tools/source/read_file.h"

#define DUMP_NAMES "*.@(pb|pprof|prof|heap)?(.gz)"
#define LEDGER_NAMES "*.ledger"
// Dumps that are asked for together come within seconds, even on a busy machine.
#define NOTABLE_SPREAD_NS (10 * NS_PER_SECOND)
enum { MOST_PROBLEMS_TOLD = 3 };

bool names_directory(const char *argument) {
    struct stat status;
    return strcmp(argument, "-") != 0 && strcmp(argument, EVERY_PROCESS) != 0 &&
           stat(argument, &status) == 0 && S_ISDIR(status.st_mode);
}

struct dump_facts dump_facts_of(const struct profile *profile) {
    const char *run = sole_fact(profile, FACT_RUN),
               *reason = profile_fact(profile, FACT_REASON) ?: "";
    bool is_sum = profile_fact(profile, FACT_MERGED) || is_merged_by_pprof(profile);
    return (struct dump_facts){
        .time_ns = profile->time_ns,
        .began_ns = process_began_ns(profile),
        .pid = count_fact(profile, FACT_PID, 0),
        .run = run && !is_sum && !profile->duration_ns ? stable_hash_text(0, run) | 1 : 0,
        .pairing = pairing_key(profile),
        .program = count_fact(profile, FACT_FORKED, 0)
                       ? 0
                       : stable_hash_text(0, profile_fact(profile, FACT_PROGRAM) ?: "") | 1,
        .has_run = profile_fact(profile, FACT_RUN),
        .is_anonymous = !run && !is_sum,
        .is_at_exit = strcmp(reason, "exit") == 0,
        .is_by_timer = strcmp(reason, "timer") == 0,
        .is_peak = profile_fact(profile, FACT_PEAK),
        .moment = moment_of(profile)};
}

// Returns whether the file starts as a profile does, and the time if it states one that early.
static bool peek(const char *path, uint64_t *time_ns) {
    uint8_t start[256];
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    gzFile file = descriptor < 0 ? NULL : allocated(gzdopen(descriptor, "rb"));
    int size = gzread(file, start, sizeof start);
    gzclose(file);
    struct pprof_cursor cursor = {start, start + (size > 0 ? size : 0), CURSOR_GOOD};
    bool has_types = false;
    for (struct pprof_field field; pprof_next_field(&cursor, &field);) {
        has_types |= field.number == FIELD_SAMPLE_TYPE;
        if (has_types && field.number == FIELD_TIME)
            *time_ns = field.value;
    }
    return has_types;
}

static void note_facts(struct dump_file *file, struct profile *outline) {
    file->facts = dump_facts_of(outline);
    file->has_facts = true;
    profile_free(outline);
    if (file->facts.run && file->facts.time_ns > 0)
        file->listed_ns = file->facts.time_ns;
}

// Copying a file changes its date, so that is the last resort.
static void find_time(struct dump_file *file, const struct stat *status) {
    bool is_profile = peek(file->path, &file->listed_ns);
    if (file->listed_ns)
        return;
    file->listed_ns = timespec_ns(status->st_mtim);
    struct failure ignored = {0}; // whoever needs the file will meet it again
    struct profile *outline =
        is_profile ? read_file(file->path, FILE_OUTLINE, true, &ignored) : NULL;
    if (outline)
        note_facts(file, outline);
}

static int by_path(const void *left, const void *right) {
    return strcmp(((const struct dump_file *)left)->path, ((const struct dump_file *)right)->path);
}

static int by_time(const void *left, const void *right) {
    const struct dump_file *a = left, *b = right;
    if (a->listed_ns != b->listed_ns)
        return a->listed_ns < b->listed_ns ? -1 : 1;
    return strverscmp(a->path, b->path);
}

// Takes the path over. `old` is sorted by path.
static void list_file(struct catalog *catalog, struct catalog *old, char *path,
                      const struct stat *status) {
    struct dump_file *file = APPEND(catalog->files);
    *file = (struct dump_file){.path = path, .changed_ns = timespec_ns(status->st_ctim)};
    struct dump_file *known =
        old->files.count ? bsearch(file, old->files.items, old->files.count, sizeof *file, by_path)
                         : NULL;
    if (known && known->changed_ns == file->changed_ns && !known->is_gone) {
        *file = *known;
        file->path = path;
        known->problem = NULL;
    } else if (S_ISREG(status->st_mode)) {
        find_time(file, status);
    } else {
        file->listed_ns = UINT64_MAX;
        file->problem = format_text("%s: " NOT_REGULAR, path);
    }
}

// Returns whether any of the files is a regular one.
static bool list_files(struct catalog *catalog, struct catalog *old, DIR *directory,
                       const char *folder, const char *names) {
    const char *slash = folder[strlen(folder) - 1] == '/' ? "" : "/";
    bool has_regular = false;
    rewinddir(directory);
    for (const struct dirent *entry; (entry = readdir(directory));) {
        struct stat status;
        if (fnmatch(names, entry->d_name, FNM_EXTMATCH | FNM_PERIOD | FNM_CASEFOLD) != 0 ||
            fstatat(dirfd(directory), entry->d_name, &status, 0) != 0 || S_ISDIR(status.st_mode))
            continue;
        list_file(catalog, old, format_text("%s%s%s", folder, slash, entry->d_name), &status);
        has_regular |= S_ISREG(status.st_mode);
    }
    return has_regular;
}

bool catalog_list(struct catalog *catalog, const char *folder, struct failure *failure) {
    struct catalog old = *catalog;
    *catalog = (struct catalog){0};
    SORT(old.files, by_path);
    DIR *directory = opendir(folder);
    if (!directory) {
        fail(failure, "%s: %s", folder, strerror(errno));
        catalog_end(&old);
        return false;
    }
    bool has_dumps = list_files(catalog, &old, directory, folder, DUMP_NAMES);
    catalog->is_of_ledgers =
        !has_dumps && list_files(catalog, &old, directory, folder, LEDGER_NAMES);
    closedir(directory);
    catalog_end(&old);
    SORT(catalog->files, by_time);
    return has_dumps || catalog->is_of_ledgers ||
           fail(failure, "%s: the directory holds no dumps", folder);
}

void catalog_end(struct catalog *catalog) {
    ARRAY_EACH (file, catalog->files) {
        free(file->path);
        free(file->problem);
    }
    free(catalog->files.items);
    free(catalog->readable.items);
    free(catalog->dumps.items);
    free(catalog->processes.items);
    *catalog = (struct catalog){0};
}

static struct profile *read_part(struct dump_file *file, enum file_part part,
                                 struct failure *failure) {
    struct profile *profile = file->problem ? NULL : read_file(file->path, part, true, failure);
    if (profile)
        return profile;
    file->is_gone = access(file->path, F_OK) != 0 && errno == ENOENT;
    if (file->problem)
        fail(failure, "%s", file->problem);
    else if (!file->is_gone)
        file->problem = strdup(failure->text);
    failure->cause = CAUSE_LEFT_OUT;
    return NULL;
}

struct profile *check_peak(struct profile *profile, bool peak, const char *name,
                           struct failure *failure) {
    if (!profile || !peak || profile_fact(profile, FACT_PEAK))
        return profile;
    fail(failure, "%s: it holds no peak; another tool's files, windows and older dumps have none",
         name);
    profile_free(profile);
    return NULL;
}

struct profile *dump_file_load(struct dump_file *file, bool peak, struct failure *failure) {
    return check_peak(read_part(file, peak ? FILE_PEAK : FILE_WHOLE, failure), peak, file->path,
                      failure);
}

static void add_to_process(struct catalog *catalog, struct key_table *runs,
                           struct dump_file *file) {
    size_t index = catalog->dumps.count;
    *APPEND(catalog->dumps) = file;
    file->process = key_table_add(runs, &file->facts.run, sizeof file->facts.run);
    if (file->process == catalog->processes.count)
        *APPEND(catalog->processes) =
            (struct catalogued_process){file->facts.began_ns, index, index, index};
    catalog->processes.items[file->process].latest = index;
}

static void find_latest_running(struct catalog *catalog) {
    struct dump_moment *moments = calloc(catalog->dumps.count + 1, sizeof *moments);
    for (size_t i = 0; i < catalog->dumps.count; i++)
        moments[i] = catalog->dumps.items[i]->facts.moment;
    free(leave_out_endings(moments, catalog->dumps.count, 1));
    for (size_t i = 0; i < catalog->dumps.count; i++)
        if (!moments[i].is_left_out && !catalog->dumps.items[i]->facts.is_peak)
            catalog->processes.items[catalog->dumps.items[i]->process].latest_running = i;
    free(moments);
}

bool catalog_read_facts(struct catalog *catalog, struct failure *failure) {
    struct key_table runs = {0};
    catalog->readable.count = catalog->dumps.count = catalog->processes.count =
        catalog->anonymous_count = 0;
    ARRAY_EACH (file, catalog->files) {
        if (!file->has_facts || file->problem) {
            progress_show("looking at file %zu of %zu", (size_t)(file - catalog->files.items) + 1,
                          catalog->files.count);
            struct profile *outline = read_part(file, FILE_OUTLINE, failure);
            if (outline)
                note_facts(file, outline);
        }
    }
    SORT(catalog->files, by_time); // a ledger file's time is known only now
    ARRAY_EACH (file, catalog->files) {
        if (!file->has_facts || file->problem || file->is_gone)
            continue;
        *APPEND(catalog->readable) = file;
        catalog->anonymous_count += file->facts.is_anonymous;
        if (file->facts.run)
            add_to_process(catalog, &runs, file);
    }
    progress_clear();
    key_table_end(&runs);
    find_latest_running(catalog);
    return catalog->readable.count;
}

void catalog_warn(const struct catalog *catalog, struct profile *profile) {
    size_t count = 0;
    ARRAY_EACH (file, catalog->files)
        if (file->problem && count++ < MOST_PROBLEMS_TOLD)
            profile_add_fact(profile, FACT_WARNING, "left out %s", file->problem);
    if (count > MOST_PROBLEMS_TOLD)
        profile_add_fact(profile, FACT_WARNING, "left out %zu more files that cannot be read",
                         count - MOST_PROBLEMS_TOLD);
    if (count)
        profile_add_fact(profile, "#" FACT_LEFT_OUT, "%zu", count);
}

// Two forks within one tick of the clock go by their pids.
static int oldest_process_first(const void *left, const void *right) {
    const struct dump_facts *a = &(*(struct dump_file *const *)left)->facts,
                            *b = &(*(struct dump_file *const *)right)->facts;
    if (a->began_ns != b->began_ns)
        return a->began_ns < b->began_ns ? -1 : 1;
    return (a->pid > b->pid) - (a->pid < b->pid);
}

struct profile *sum_dump_files(file_list *files, const bool *heirs, bool peak,
                               enum process_labels labels, struct failure *failure) {
    struct service_sum *sum = service_sum_new(labels);
    bool is_good = true;
    if (files->count == 1)
        service_sum_expect_one(sum);
    SORT(*files, oldest_process_first);
    for (size_t i = 0; is_good && i < files->count; i++) {
        struct profile *profile = dump_file_load(files->items[i], peak, failure);
        if (profile && heirs && !heirs[files->items[i]->process])
            forget_inherited(profile, FORGET_EVERYTHING);
        is_good =
            profile ? service_sum_add(sum, profile, failure) : failure->cause == CAUSE_LEFT_OUT;
    }
    struct profile *profile = service_sum_end(sum);
    if (!is_good)
        profile_free(profile);
    return is_good ? profile : NULL;
}

static void warn_of_ended_processes(const struct catalog *catalog, struct profile *sum) {
    size_t exited = 0;
    double spread_ns = 0;
    ARRAY_EACH (process, catalog->processes) {
        const struct dump_facts *dump = &catalog->dumps.items[process->latest]->facts;
        exited += dump->is_at_exit;
        spread_ns = fmax(spread_ns, (double)sum->time_ns - (double)dump->time_ns);
    }
    if (spread_ns > (double)NOTABLE_SPREAD_NS)
        profile_add_fact(sum, FACT_WARNING,
                         "the processes' latest dumps are up to %s apart, so some of them may have "
                         "ended before the last was taken",
                         human_duration(spread_ns).text);
    if (exited && exited < catalog->processes.count)
        profile_add_fact(sum, FACT_WARNING,
                         "%zu of the %zu processes had exited, and count with what they held then",
                         exited, catalog->processes.count);
}

static struct profile *sum_latest_dumps(struct catalog *catalog, bool peak,
                                        enum process_labels labels, struct failure *failure) {
    file_list files = {0};
    ARRAY_EACH (process, catalog->processes)
        *APPEND(files) = catalog->dumps.items[process->latest];
    struct profile *sum = sum_dump_files(&files, NULL, peak, labels, failure);
    free(files.items);
    if (sum && !catalog->is_of_ledgers)
        warn_of_ended_processes(catalog, sum);
    if (sum && catalog->anonymous_count)
        profile_add_fact(sum, FACT_WARNING,
                         "%zu of the directory's files do not say which process they are of, and "
                         "are left out",
                         catalog->anonymous_count);
    return sum;
}

static struct profile *load_newest(struct catalog *catalog, bool peak, struct failure *failure) {
    struct profile *profile = NULL;
    for (size_t i = catalog->files.count; i-- > 0;)
        if ((profile = dump_file_load(&catalog->files.items[i], peak, failure)) ||
            failure->cause != CAUSE_LEFT_OUT)
            break;
    return profile;
}

bool check_ledgers(const struct catalog *catalog, const char *folder, bool all,
                   struct failure *failure) {
    size_t count = 0;
    ARRAY_EACH (file, catalog->files)
        count += !file->problem;
    return all || !catalog->is_of_ledgers || count <= 1 ||
           fail(failure,
                "%s: the directory holds no dumps; name one of its ledger files, or use --all",
                folder);
}

struct profile *catalog_load_latest(struct catalog *catalog, const char *folder, bool all,
                                    bool peak, enum process_labels labels,
                                    struct failure *failure) {
    if (((all || catalog->is_of_ledgers) && !catalog_read_facts(catalog, failure)) ||
        !check_ledgers(catalog, folder, all, failure))
        return NULL;
    struct profile *profile = NULL;
    if (all && catalog->processes.count)
        profile = sum_latest_dumps(catalog, peak, labels, failure);
    else if (all && catalog->anonymous_count)
        fail(failure,
             "%s: its files do not say which process they are of, so --all cannot choose among "
             "them; name one of each to `heaptally merge`",
             folder);
    else // under --all, they are sums already
        profile = load_newest(catalog, peak, failure);
    if (profile)
        catalog_warn(catalog, profile);
    return profile;
}
