#include "tools/source/pair.h"

#include "dump/profile/heap_profile.h"
#include "tools/analysis/stats/facts.h"
#include "tools/base/memory.h"
#include "tools/base/message.h"
#include "tools/base/progress.h"
#include "tools/proc/pid.h"

#include <string.h>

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
    pair->names[side] = strdup(moment_name(moment));
    pair->profiles[side] = moment_load(moment, series->options, failure);
    return pair->profiles[side] &&
           series_prepare(series, pair->profiles[side], pair->names[side], failure);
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
    char *note = latest.is_ending ? moments_mark_endings(&series->moments, latest.run, 2) : NULL;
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
    if (!series_add_directory(series, folder, failure))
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
