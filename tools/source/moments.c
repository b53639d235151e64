#include "tools/source/moments.h"

#include "dump/profile/heap_profile.h"
#include "tools/analysis/stats/facts.h"
#include "tools/base/key_table.h"
#include "tools/base/memory.h"

#include <string.h>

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

char *moments_mark_endings(moment_list *moments, uint64_t only_run, size_t least_kept) {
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
    char *note = moments_mark_endings(moments, 0, 1);
    size_t last = moments->count;
    while (last && moments->items[last - 1].is_left_out)
        last--;
    if (last)
        moments->items[last - 1].is_latest = true;
    return note;
}

const char *moment_name(const struct moment *moment) {
    if (moment->argument)
        return input_name(moment->argument);
    return moment->is_sum || !moment->files.items ? moment->folder : moment->files.items[0]->path;
}
