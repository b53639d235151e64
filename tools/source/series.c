#include "tools/source/series.h"

#include <string.h>
#include <sys/stat.h>

#include "dump/profile/heap_profile.h"
#include "tools/analysis/stats/facts.h"
#include "tools/base/key_table.h"
#include "tools/base/memory.h"
#include "tools/base/message.h"
#include "tools/base/progress.h"
#include "tools/proc/pid.h"

#define EXIT_IS_PASSED_OVER                                                                       \
    "dumps from when a process began to end are passed over, since destructors free what a leak " \
    "holds"

// A round is a stretch of the catalog in which no process has two dumps. This holds the index after
// the last dump of each.
typedef ARRAY(size_t) round_ends;

static bool is_used(const struct catalog *catalog, size_t dump) {
    return dump <= catalog->processes.items[catalog->dumps.items[dump]->process].latest_running;
}

// Between two dumps of one process a round has ended, most likely in the longest pause.
static size_t after_longest_pause(const struct catalog *catalog, size_t from, size_t to) {
    struct dump_file *const *dumps = catalog->dumps.items;
    size_t best = to;
    for (size_t i = from + 1; i < to; i++)
        if ((uint64_t)dumps[i]->facts.time_ns - dumps[i - 1]->facts.time_ns >
            (uint64_t)dumps[best]->facts.time_ns - dumps[best - 1]->facts.time_ns)
            best = i;
    return best;
}

// Whether a dump is the first of a service that was started again: all the earlier processes
// had written their last before it began, and one of them was started as the same program.
static bool is_restart(const struct catalog *catalog, size_t dump) {
    const struct dump_file *file = catalog->dumps.items[dump];
    if (!file->facts.program || catalog->processes.items[file->process].first != dump)
        return false;
    bool has_forerunner = false;
    for (size_t i = 0; i < file->process; i++) {
        const struct dump_facts *last =
            &catalog->dumps.items[catalog->processes.items[i].latest]->facts;
        if (last->time_ns > file->facts.began_ns)
            return false;
        has_forerunner |= last->program == file->facts.program;
    }
    return has_forerunner;
}

// `previous` has room for an index plus 1 for each process, and is zeroed.
static void find_rounds(const struct catalog *catalog, size_t *previous, round_ends *ends) {
    size_t start = 0;
    for (size_t i = 0; i < catalog->dumps.count; i++) {
        if (!is_used(catalog, i))
            continue;
        size_t *seen = &previous[catalog->dumps.items[i]->process];
        // Runs of one dump each, as of a build's compilers, are parts of one job.
        bool has_more =
            catalog->processes.items[catalog->dumps.items[i]->process].latest_running > i;
        if (*seen > start) {
            *APPEND(*ends) = start = after_longest_pause(catalog, *seen - 1, i);
        } else if ((ends->count || has_more) && is_restart(catalog, i)) {
            *APPEND(*ends) = start = i;
        }
        *seen = i + 1;
    }
    *APPEND(*ends) = catalog->dumps.count;
}

// A process that wrote nothing in a round, or after it, has ended. But timers tick each by itself,
// so one of them may just miss a round.
static bool is_running(const struct catalog *catalog, const round_ends *ends, size_t round,
                       const struct catalogued_process *process, bool follows_restart) {
    bool may_miss = catalog->dumps.items[process->latest]->facts.is_by_timer && !follows_restart;
    size_t rounds_back = may_miss ? 2 : 1;
    return round < rounds_back || process->latest_running >= ends->items[round - rounds_back];
}

static void add_service_moments(moment_list *moments, const struct catalog *catalog, size_t limit) {
    round_ends ends = {0};
    size_t *previous = calloc(catalog->processes.count, sizeof *previous);
    size_t *latest = calloc(catalog->processes.count, sizeof *latest); // so far, as an index plus 1
    find_rounds(catalog, previous, &ends);
    size_t count = ends.count < limit ? ends.count : limit, next_dump = 0;
    for (size_t back = count; back--;) {
        size_t round = ends.count - 1 - (back ? back * (ends.count - 1) / (count - 1) : 0);
        for (; next_dump < ends.items[round]; next_dump++)
            if (is_used(catalog, next_dump))
                latest[catalog->dumps.items[next_dump]->process] = next_dump + 1;
        struct moment *moment = APPEND(*moments);
        moment->is_sum = true;
        bool follows_restart = round && is_restart(catalog, ends.items[round - 1]);
        for (size_t i = 0; i < catalog->processes.count; i++) {
            const struct catalogued_process *process = &catalog->processes.items[i];
            if (latest[i] && is_running(catalog, &ends, round, process, follows_restart))
                *APPEND(moment->files) = catalog->dumps.items[latest[i] - 1];
            moment->passes_over_exit |= !back && process->latest_running != process->latest;
        }
    }
    free(previous);
    free(latest);
    free(ends.items);
}

void moments_add(moment_list *moments, struct catalog *catalog, bool is_service, size_t limit) {
    if (is_service && catalog->processes.count) {
        add_service_moments(moments, catalog, limit);
        return;
    }
    ARRAY_EACH (file, catalog->files) {
        if (file->problem || file->is_gone)
            continue;
        struct moment *moment = APPEND(*moments);
        *APPEND(moment->files) = file;
        moment->facts = file->facts;
    }
}

void moments_end(moment_list *moments) {
    ARRAY_EACH (moment, *moments) {
        profile_free(moment->held);
        free(moment->files.items);
    }
    free(moments->items);
    *moments = (moment_list){0};
}

struct profile *moment_load(struct moment *moment, const struct load_options *options,
                            struct failure *failure) {
    struct profile *profile = moment->held;
    moment->held = NULL;
    if (profile)
        return profile;
    if (moment->argument)
        return load_unprepared(moment->argument, options, failure);
    if (!moment->is_sum)
        return dump_file_load(moment->files.items[0], options->peak, failure);
    profile = sum_dump_files(&moment->files, moment->heirs, options->peak, WITH_PID, failure);
    if (profile && moment->passes_over_exit)
        profile_add_fact_once(profile, FACT_WARNING, EXIT_IS_PASSED_OVER);
    return profile;
}

static int by_run_and_time(const void *left, const void *right) {
    const struct moment *a = left, *b = right;
    if (a->run_place != b->run_place)
        return a->run_place < b->run_place ? -1 : 1;
    if (a->facts.time_ns != b->facts.time_ns)
        return a->facts.time_ns < b->facts.time_ns ? -1 : 1;
    return (a->place > b->place) - (a->place < b->place);
}

// With `only_run`, the moments of other runs stay as they are.
static char *mark_endings(moment_list *moments, uint64_t only_run, size_t least_kept) {
    struct dump_moment *all = calloc(moments->count + 1, sizeof *all);
    for (size_t i = 0; i < moments->count; i++)
        if (!only_run || moments->items[i].facts.moment.run == only_run)
            all[i] = moments->items[i].facts.moment;
    char *note = leave_out_endings(all, moments->count, least_kept);
    for (size_t i = 0; i < moments->count; i++)
        moments->items[i].is_left_out = all[i].is_left_out;
    free(all);
    return note;
}

char *moments_arrange(moment_list *moments) {
    struct key_table runs = {0};
    ARRAY(size_t) first_places = {0}; // by run, plus 1
    for (size_t i = 0; i < moments->count; i++)
        moments->items[i].place = i;
    SORT(*moments, by_run_and_time); // by time, so far
    for (size_t i = 0; i < moments->count; i++) {
        struct moment *moment = &moments->items[i];
        size_t *first = KEYED_ITEM(runs, first_places, moment->facts.pairing);
        if (!*first || !moment->facts.pairing)
            *first = i + 1;
        moment->run_place = *first - 1;
    }
    SORT(*moments, by_run_and_time);
    key_table_end(&runs);
    free(first_places.items);
    char *note = mark_endings(moments, 0, 1);
    size_t last = moments->count;
    while (last && moments->items[last - 1].is_left_out)
        last--;
    if (last)
        moments->items[last - 1].is_latest = true;
    return note;
}

static bool add_directory(struct series *series, const char *folder, struct failure *failure) {
    struct catalog *catalog = *APPEND(series->catalogs) = calloc(1, sizeof *catalog);
    bool all = series->options->all;
    if (!catalog_list(catalog, folder, failure) ||
        ((series->use != SERIES_TO_SUM || catalog->is_of_ledgers) &&
         !catalog_read_facts(catalog, failure)) ||
        !check_ledgers(catalog, folder, all, failure))
        return false;
    size_t first = series->moments.count;
    moments_add(&series->moments, catalog, all, series->most_moments ?: SIZE_MAX);
    for (size_t i = first; i < series->moments.count; i++)
        series->moments.items[i].folder = folder;
    return true;
}

static bool add_argument(struct series *series, const char *argument, struct failure *failure) {
    struct moment *moment = APPEND(series->moments);
    moment->argument = argument;
    if (series->use == SERIES_TO_SUM)
        return true;
    struct stat status;
    bool can_read_again = !series->sole_argument && strcmp(argument, "-") != 0 &&
                          stat(argument, &status) == 0 && S_ISREG(status.st_mode);
    struct profile *profile =
        can_read_again
            ? read_file(argument, series->options->peak ? FILE_PEAK : FILE_OUTLINE, true, failure)
            : load_unprepared(argument, series->options, failure);
    if (!profile)
        return false;
    moment->facts = dump_facts_of(profile);
    if (can_read_again)
        profile_free(profile);
    else
        moment->held = profile;
    return true;
}

bool series_open(struct series *series, int count, char *const *arguments,
                 struct failure *failure) {
    series->sole_argument = count == 1 ? arguments[0] : NULL;
    series->symbolizer = symbolizer_new(&series->options->symbols);
    // A chart has one axis of time, so each of several services is one point on it.
    bool sums_directories = series->options->all && (series->use == SERIES_TO_SUM ||
                                                     (series->use == SERIES_TO_CHART && count > 1));
    for (int i = 0; i < count; i++) {
        bool is_expanded = names_directory(arguments[i]) && !sums_directories;
        if (!(is_expanded ? add_directory : add_argument)(series, arguments[i], failure))
            return false;
    }
    if (series->use != SERIES_TO_SUM)
        series->ending_note = moments_arrange(&series->moments);
    return true;
}

void series_end(struct series *series) {
    moments_end(&series->moments);
    ARRAY_EACH (catalog, series->catalogs) {
        catalog_end(*catalog);
        free(*catalog);
    }
    free(series->catalogs.items);
    free(series->ending_note);
    symbolizer_free(series->symbolizer);
}

static const char *name_of(const struct moment *moment) {
    if (moment->argument)
        return input_name(moment->argument);
    return moment->is_sum || !moment->files.items ? moment->folder : moment->files.items[0]->path;
}

static bool prepare(struct series *series, struct profile *profile, const char *name,
                    struct failure *failure) {
    filter_set idle;
    if (!prepare_quietly(profile, name, series->symbolizer, &series->options->filter, &idle,
                         failure))
        return false;
    series->used_filters |= ~idle;
    return true;
}

bool series_next(struct series *series, struct loaded_moment *loaded, struct failure *failure) {
    size_t count = series->moments.count;
    *loaded = (struct loaded_moment){0};
    while (series->next < count) {
        struct moment *moment = &series->moments.items[series->next++];
        if (moment->is_left_out && series->use == SERIES_TO_JUDGE)
            continue;
        progress_show("reading profile %zu of %zu", series->next, count);
        struct profile *profile = moment_load(moment, series->options, failure);
        if (!profile && !moment->argument && failure->cause == CAUSE_LEFT_OUT)
            continue;
        if (!profile || !prepare(series, profile, name_of(moment), failure)) {
            profile_free(profile);
            return false;
        }
        if (series->use == SERIES_TO_CHART && series->sole_argument && series->next == count)
            warn_of_other_processes(profile, series->sole_argument, 0);
        *loaded = (struct loaded_moment){profile, name_of(moment), moment};
        series->loaded_count++;
        return true;
    }
    progress_clear();
    if (series->loaded_count)
        mention_idle_filters(~series->used_filters, count == 1 || series->moments.items[0].is_sum
                                                        ? name_of(series->moments.items)
                                                        : "any of the profiles");
    return series->loaded_count; // or else the failure is that of the last file
}

void series_warn(const struct series *series, struct profile *profile) {
    ARRAY_EACH (catalog, series->catalogs)
        catalog_warn(*catalog, profile);
}

void series_add_warnings(const struct series *series, struct caveats *caveats) {
    struct profile *holder = profile_new();
    series_warn(series, holder);
    caveats_add_warnings_of(caveats, holder);
    profile_free(holder);
}

// A worker that is started in another's place brings no growth, but one more worker does.
static bool replaces_another(const struct catalog *catalog,
                             const struct catalogued_process *newcomer) {
    int64_t first_ns = catalog->dumps.items[0]->facts.time_ns;
    size_t gone = 0, come = 0;
    ARRAY_EACH (other, catalog->processes) {
        gone += catalog->dumps.items[other->latest]->facts.time_ns <= newcomer->began_ns;
        come += other->began_ns > first_ns &&
                (other->began_ns < newcomer->began_ns ||
                 (other->began_ns == newcomer->began_ns && other <= newcomer));
    }
    return come <= gone;
}

// The dumps to compare, for how much a service has grown.
struct service_change {
    file_list files[2];
    size_t unseen_count;              // processes with one dump, which is on both sides
    size_t newcomer_count;            // processes with one dump, which is all growth
    bool uses_exit, passes_over_exit; // of some process's dump at exit
};

static struct service_change service_change_of(const struct catalog *catalog) {
    struct service_change change = {0};
    struct dump_file *const *dumps = catalog->dumps.items;
    ARRAY_EACH (process, catalog->processes) {
        size_t last =
            process->latest_running > process->first ? process->latest_running : process->latest;
        bool has_one = last == process->first;
        bool is_newcomer = has_one && process->began_ns > dumps[0]->facts.time_ns &&
                           !replaces_another(catalog, process);
        change.newcomer_count += is_newcomer;
        change.unseen_count += has_one && !is_newcomer;
        change.uses_exit |= !has_one && dumps[last]->facts.moment.is_ending;
        change.passes_over_exit |= last != process->latest;
        if (!is_newcomer)
            *APPEND(change.files[0]) = dumps[process->first];
        *APPEND(change.files[1]) = dumps[last];
    }
    return change;
}

static void explain(const struct service_change *change, struct profile *after) {
    if (change->unseen_count)
        profile_add_fact(
            after, FACT_WARNING,
            "%zu of the processes wrote only one dump, so any growth there is not seen",
            change->unseen_count);
    if (change->newcomer_count)
        profile_add_fact(after, FACT_WARNING,
                         "%zu of the processes joined meanwhile and wrote only one dump, all of "
                         "which counts as growth",
                         change->newcomer_count);
    if (change->passes_over_exit)
        profile_add_fact_once(after, FACT_WARNING, EXIT_IS_PASSED_OVER);
    if (change->uses_exit)
        profile_add_fact_once(after, FACT_WARNING, ENDING_WARNING);
}

static bool load_side(struct series *series, struct moment *moment, struct pair *pair, int side,
                      struct failure *failure) {
    pair->names[side] = strdup(name_of(moment));
    pair->profiles[side] = moment_load(moment, series->options, failure);
    return pair->profiles[side] &&
           prepare(series, pair->profiles[side], pair->names[side], failure);
}

// Only a process that ran in the round counts with what it inherited. A later worker would bring
// its parent's growth to the side before, and hide it.
static bool *heirs_in(const struct catalog *catalog, const struct moment *round) {
    bool *heirs = calloc(catalog->processes.count + 1, sizeof *heirs);
    ARRAY_EACH (file, round->files)
        heirs[(*file)->process] = true;
    return heirs;
}

static bool load_service_pair(struct series *series, struct pair *pair, struct failure *failure) {
    const struct catalog *catalog = series->catalogs.items[0];
    struct service_change change = service_change_of(catalog);
    bool is_loaded =
        change.unseen_count + change.newcomer_count < catalog->processes.count ||
        fail(failure, "%s: no process has two dumps there, so there is nothing to compare",
             series->sole_argument);
    for (int side = 0; side < 2; side++) {
        bool *heirs =
            heirs_in(catalog, &series->moments.items[side ? series->moments.count - 1 : 0]);
        struct moment sum = {.folder = series->sole_argument,
                             .files = change.files[side],
                             .is_sum = true,
                             .heirs = heirs};
        is_loaded = is_loaded && load_side(series, &sum, pair, side, failure);
        free(sum.files.items);
        free(heirs);
    }
    if (is_loaded)
        explain(&change, pair->profiles[1]);
    return is_loaded;
}

static bool has_files(const struct moment *moment, const file_list *files) {
    size_t found = 0;
    ARRAY_EACH (own, moment->files)
        ARRAY_EACH (other, *files)
            found += *own == *other;
    return found == files->count && found == moment->files.count;
}

bool series_load_pair(struct series *series, struct pair *pair, struct failure *failure) {
    *pair = (struct pair){0};
    const moment_list *moments = &series->moments;
    if (!series->sole_argument || moments->count < 2 || !moments->items[0].is_sum)
        return true;
    struct service_change change = service_change_of(series->catalogs.items[0]);
    bool is_plain = has_files(&moments->items[0], &change.files[0]) &&
                    has_files(&moments->items[moments->count - 1], &change.files[1]);
    free(change.files[0].items);
    free(change.files[1].items);
    return is_plain || load_service_pair(series, pair, failure);
}

// The index of the last moment from before the latest run began to end. If some are left out, so
// are the files of other runs that came after that one.
static size_t last_of_latest_run(struct series *series, struct caveats *caveats) {
    const struct moment *moments = series->moments.items;
    size_t last = series->moments.count - 1;
    struct dump_moment latest = moments[last].facts.moment;
    char *note = latest.is_ending ? mark_endings(&series->moments, latest.run, 2) : NULL;
    if (!note)
        return last;
    caveats_note(caveats, note);
    free(note);
    while (last && (moments[last].is_left_out || moments[last].facts.moment.run != latest.run))
        last--;
    return last;
}

// A directory outlives restarts, and a leak would seem to have shrunk across one. So the latest
// dump is compared with the first of its own run, where there is one.
static size_t baseline_for(const struct series *series, size_t last) {
    const struct dump_facts *latest = &series->moments.items[last].facts;
    size_t first = 0;
    while (latest->has_run && first < last &&
           (!latest->pairing || series->moments.items[first].facts.pairing != latest->pairing))
        first++;
    if (first == last)
        say("%s: no earlier dump pairs with the latest, so it is compared with the first of all",
            series->sole_argument);
    else if (first > 0)
        say("%s: only the latest run's dumps are compared; name two files to compare others",
            series->sole_argument);
    return first < last ? first : 0;
}

static bool fail_for_want_of_two(const char *argument, struct failure *failure) {
    return fail(failure, "%s: diff needs two profiles, or a directory that holds two or more",
                input_name(argument));
}

static bool load_directory_pair(struct series *series, struct pair *pair, struct failure *failure) {
    const char *folder = series->sole_argument;
    if (!add_directory(series, folder, failure))
        return false;
    struct moment *moments = series->moments.items;
    if (moments[0].is_sum)
        return load_service_pair(series, pair, failure);
    if (series->moments.count < 2)
        return fail_for_want_of_two(folder, failure);
    size_t last = last_of_latest_run(series, &pair->caveats);
    if (!load_side(series, &moments[baseline_for(series, last)], pair, 0, failure) ||
        !load_side(series, &moments[last], pair, 1, failure))
        return false;
    for (int side = 0; side < 2; side++)
        warn_of_other_processes(pair->profiles[side], pair->names[side], 0);
    warn_of_other_processes(pair->profiles[1], folder,
                            count_fact(pair->profiles[1], FACT_STARTED, 0));
    return true;
}

static bool load_named_pair(struct series *series, char *const *arguments, struct pair *pair,
                            struct failure *failure) {
    if (strcmp(arguments[0], "-") == 0 && strcmp(arguments[1], "-") == 0)
        return fail(failure, "standard input: it can be only one of the two profiles");
    for (int side = 0; side < 2; side++) {
        if (!load_side(series, &(struct moment){.argument = arguments[side]}, pair, side, failure))
            return false;
        warn_of_other_processes(pair->profiles[side], arguments[side], 0);
    }
    return true;
}

// A mistyped directory is reported as missing.
static bool refuse_one(const char *argument, struct failure *failure) {
    if (strcmp(argument, "-") == 0 || strcmp(argument, EVERY_PROCESS) == 0)
        return fail_for_want_of_two(argument, failure);
    struct profile *profile = load_unprepared(argument, &(struct load_options){0}, failure);
    bool is_there = profile;
    profile_free(profile);
    return is_there && fail_for_want_of_two(argument, failure);
}

bool pair_load(struct pair *pair, int count, char *const *arguments,
               const struct load_options *options, struct failure *failure) {
    *pair = (struct pair){0};
    if (count == 1 && !names_directory(arguments[0]))
        return refuse_one(arguments[0], failure);
    struct series series = {options, SERIES_TO_JUDGE, .sole_argument = arguments[0],
                            .symbolizer = symbolizer_new(&options->symbols)};
    bool is_loaded = count == 2 ? load_named_pair(&series, arguments, pair, failure)
                                : load_directory_pair(&series, pair, failure);
    if (is_loaded)
        series_warn(&series, pair->profiles[1]);
    series_end(&series);
    return is_loaded;
}

void pair_end(struct pair *pair) {
    for (int side = 0; side < 2; side++) {
        profile_free(pair->profiles[side]);
        free(pair->names[side]);
    }
    caveats_end(&pair->caveats);
}
