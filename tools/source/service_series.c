#include "tools/source/service_series.h"

#include <stdlib.h>

#include "tools/base/memory.h"

// A worker that is started in another's place brings no growth, but one more worker does.
static bool replaces_another(const struct dump_catalog *catalog,
                             const struct catalogued_process *newcomer) {
    int64_t first_ns = catalog->dumps.items[0].time_ns;
    size_t gone = 0, come = 0;
    ARRAY_EACH (other, catalog->processes) {
        gone += catalog->dumps.items[other->latest].time_ns <= newcomer->began_ns;
        come += other->began_ns > first_ns &&
                (other->began_ns < newcomer->began_ns ||
                 (other->began_ns == newcomer->began_ns && other <= newcomer));
    }
    return come <= gone;
}

bool service_change_of(const struct dump_catalog *catalog, struct service_change *change) {
    *change = (struct service_change){0};
    ARRAY_EACH (process, catalog->processes) {
        size_t last =
            process->latest_running > process->first ? process->latest_running : process->latest;
        bool has_one = last == process->first;
        bool is_newcomer = has_one && process->began_ns > catalog->dumps.items[0].time_ns &&
                           !replaces_another(catalog, process);
        change->newcomer_count += is_newcomer;
        change->unseen_count += has_one && !is_newcomer;
        change->ending_count += !has_one && catalog->dumps.items[last].moment.is_ending;
        change->passes_over_exit |= last != process->latest;
        if ((!is_newcomer && !dump_catalog_pick(catalog, process->first, &change->before)) ||
            !dump_catalog_pick(catalog, last, &change->after))
            return false;
    }
    return true;
}

void service_change_end(struct service_change *change) {
    free(change->before.items);
    free(change->after.items);
}

// A round is a stretch of the catalog in which no process has two dumps. This holds the index after
// the last dump of each.
typedef ARRAY(size_t) round_ends;

static bool is_used(const struct dump_catalog *catalog, size_t dump) {
    return dump <= catalog->processes.items[catalog->dumps.items[dump].process].latest_running;
}

// Between two dumps of one process a round has ended, most likely in the longest pause.
static size_t after_longest_pause(const struct dump_catalog *catalog, size_t from, size_t to) {
    const struct catalogued_dump *dumps = catalog->dumps.items;
    size_t best = to;
    for (size_t i = from + 1; i < to; i++)
        if ((uint64_t)dumps[i].time_ns - dumps[i - 1].time_ns >
            (uint64_t)dumps[best].time_ns - dumps[best - 1].time_ns)
            best = i;
    return best;
}

// `previous` has room for an index plus 1 for each process, and is zeroed.
static bool find_rounds(const struct dump_catalog *catalog, size_t *previous, round_ends *ends) {
    size_t start = 0;
    for (size_t i = 0; i < catalog->dumps.count; i++) {
        if (!is_used(catalog, i))
            continue;
        size_t *seen = &previous[catalog->dumps.items[i].process];
        if (*seen > start) {
            if (!APPEND(*ends))
                return false;
            ends->items[ends->count - 1] = start = after_longest_pause(catalog, *seen - 1, i);
        }
        *seen = i + 1;
    }
    if (!APPEND(*ends))
        return false;
    ends->items[ends->count - 1] = catalog->dumps.count;
    return true;
}

// A process that wrote nothing in a round, or after it, has ended. But timers tick each by itself,
// so one of them may just miss a round.
static bool is_running(const struct dump_catalog *catalog, const round_ends *ends, size_t round,
                       const struct catalogued_process *process) {
    size_t rounds_back = catalog->dumps.items[process->latest].is_by_timer ? 2 : 1;
    return round < rounds_back || process->latest_running >= ends->items[round - rounds_back];
}

// `latest` has an index plus 1 for each process: of its latest dump so far.
static bool add_moment(const struct dump_catalog *catalog, const round_ends *ends, size_t round,
                       const size_t *latest, service_moments *moments) {
    text_list *paths = APPEND(*moments);
    for (size_t i = 0; paths && i < catalog->processes.count; i++)
        if (latest[i] && is_running(catalog, ends, round, &catalog->processes.items[i]) &&
            !dump_catalog_pick(catalog, latest[i] - 1, paths))
            return false;
    return paths;
}

bool service_moments_of(const struct dump_catalog *catalog, size_t limit,
                        service_moments *moments) {
    *moments = (service_moments){0};
    round_ends ends = {0};
    size_t *previous = calloc(catalog->processes.count + 1, sizeof *previous);
    size_t *latest = calloc(catalog->processes.count + 1, sizeof *latest);
    bool ok = previous && latest && find_rounds(catalog, previous, &ends);
    size_t count = ends.count < limit ? ends.count : limit, next_dump = 0;
    for (size_t back = count; ok && back--;) {
        size_t round = ends.count - 1 - (back ? back * (ends.count - 1) / (count - 1) : 0);
        for (; next_dump < ends.items[round]; next_dump++)
            if (is_used(catalog, next_dump))
                latest[catalog->dumps.items[next_dump].process] = next_dump + 1;
        ok = add_moment(catalog, &ends, round, latest, moments);
    }
    free(previous);
    free(latest);
    free(ends.items);
    return ok;
}

void service_moments_end(service_moments *moments) {
    ARRAY_EACH (paths, *moments)
        free(paths->items);
    free(moments->items);
}
