#include "tools/agent/serve/feed.h"

#include "tools/agent/schedule.h"
#include "tools/agent/serve/reading.h"
#include "tools/analysis/stats/comparison.h"
#include "tools/analysis/stats/facts.h"
#include "tools/analysis/stats/holdings.h"
#include "tools/base/memory.h"
#include "tools/base/message.h"
#include "tools/source/series.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

// A rest of three times the work holds the server to a quarter of a core.
#define REST_FACTOR 3
#define LONGEST_REST_NS NS_PER_SECOND
// A program that is younger than this is taken to be still starting.
#define START_UP_NS ((int64_t)NS_PER_SECOND)

bool feed_start(struct feed *feed, const struct follow_target *target, size_t history_limit,
                bool is_service, struct failure *failure) {
    *feed = (struct feed){.lock = PTHREAD_MUTEX_INITIALIZER,
                          .is_service = is_service,
                          .history.limit = history_limit};
    mallopt(M_ARENA_MAX, 1); // or each client's thread would keep a heap of its own
    return follower_start(&feed->follower, target, failure);
}

static void retire(struct feed *feed, struct followed *member) {
    feed_take_last_reading(feed, member);
    cumulative_retire(&feed->totals, member->run);
    if (member->notes)
        cumulative_end(member->notes);
    free(member->notes);
    followed_retire(member);
}

void feed_end(struct feed *feed) {
    cumulative_end(&feed->totals); // first, so that no last readings are taken for it
    ARRAY_EACH (member, feed->follower.members)
        retire(feed, *member);
    follower_end(&feed->follower);
    catalog_end(&feed->catalog);
    history_clear(&feed->history);
    free(feed->known_dumps.items);
}

void feed_enter(struct feed *feed) {
    pthread_mutex_lock(&feed->lock);
    struct timespec rested = ns_timespec(feed->rested_ns);
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &rested, NULL);
    feed->entered_cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

void feed_leave(struct feed *feed) {
    malloc_trim(0);
    uint64_t work_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - feed->entered_cpu_ns;
    feed->rested_ns = steady_ns() + earlier_of(work_ns * REST_FACTOR, LONGEST_REST_NS);
    pthread_mutex_unlock(&feed->lock);
}

// Lets go of the processes that have ended. In a folder of ledger files it keeps the last one that
// was killed, whose heap is served while no other process runs.
void feed_scan(struct feed *feed) {
    follower_scan(&feed->follower);
    struct followed *killed = NULL;
    ARRAY_EACH (each, feed->follower.members) {
        struct followed *member = *each;
        enum process_state state = followed_state(member);
        if (state == PROCESS_KILLED && !feed->follower.target.root &&
            (!killed || killed->began_ns < member->began_ns)) {
            if (killed)
                retire(feed, killed);
            killed = member;
        } else if (state != PROCESS_RUNNING) {
            retire(feed, member);
        }
    }
}

struct followed *feed_choose(const struct feed *feed, pid_t pid, enum process_state state) {
    struct followed *oldest = NULL;
    ARRAY_EACH (each, feed->follower.members) {
        struct followed *member = *each;
        if (member->is_retired || (pid && member->pid != pid) || followed_state(member) != state)
            continue;
        if (member->pid == feed->follower.target.root)
            return member;
        if (!oldest || member->began_ns < oldest->began_ns)
            oldest = member;
    }
    return oldest;
}

bool feed_has_dumps(struct feed *feed) {
    const struct follow_target *target = &feed->follower.target;
    struct failure none;
    return target->dump ||
           (target->folder && !target->root &&
            catalog_list(&feed->catalog, target->folder, &none) && !feed->catalog.is_of_ledgers);
}

bool feed_is_running(const struct feed *feed) {
    return feed_choose(feed, 0, PROCESS_RUNNING);
}

static uLong add_to_stamp(uLong sum, const char *path) {
    struct stat status = {0};
    stat(path, &status);
    sum = crc32(sum, (const Bytef *)path, strlen(path));
    return crc32(sum, (const Bytef *)&status.st_ctim, sizeof status.st_ctim);
}

static uint32_t stamp_of(const struct moment *moment) {
    uLong sum = moment->argument ? add_to_stamp(0, moment->argument) : 0;
    ARRAY_EACH (file, moment->files)
        sum = add_to_stamp(sum, (*file)->path);
    return sum;
}

// Each moment that the page could show: one dump, or one of each process of a service.
static moment_list list_moments(struct feed *feed, struct failure *failure) {
    moment_list moments = {0};
    if (feed->follower.target.dump)
        APPEND(moments)->argument = feed->follower.target.dump;
    else if (!feed->is_service || catalog_read_facts(&feed->catalog, failure))
        moments_add(&moments, &feed->catalog, feed->is_service, SIZE_MAX);
    return moments;
}

static void add_to_history(struct feed *feed, struct moment *moment, uint32_t stamp,
                           struct failure *failure) {
    static const struct load_options PLAIN;
    const char *name = moment->argument ?: moment->files.items[0]->path;
    struct profile *profile = moment_load(moment, &PLAIN, failure);
    if (profile && prepare_profile(profile, name, &PLAIN, failure)) {
        history_add(&feed->history, profile, basename(name), stamp);
        return;
    }
    profile_free(profile);
    say("%s", failure->text);
}

static int compare_stamps(const void *left, const void *right) {
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

static bool has_stamp(const stamp_list *sorted, uint32_t stamp) {
    return sorted->count &&
           bsearch(&stamp, sorted->items, sorted->count, sizeof stamp, compare_stamps);
}

static bool is_in_history(const struct page_history *history, uint32_t stamp) {
    ARRAY_EACH (moment, history->moments)
        if (moment->name && moment->stamp == stamp)
            return true;
    return false;
}

// Loads the files that are new, so that what the page has shown stays. Of too many, it takes some
// that are evenly spaced back from the newest. `stamps` has one for each of `dumps`.
static void load_new_dumps(struct feed *feed, const moment_list *dumps, const uint32_t *stamps,
                           struct failure *failure) {
    struct page_history *history = &feed->history;
    size_t *fresh = calloc(dumps->count + 1, sizeof *fresh), fresh_count = 0;
    for (size_t i = 0; i < dumps->count; i++)
        if (!is_in_history(history, stamps[i]) &&
            (i == dumps->count - 1 || !has_stamp(&feed->known_dumps, stamps[i])))
            fresh[fresh_count++] = i;
    size_t count = fresh_count < history->limit ? fresh_count : history->limit;
    for (size_t back = count; back--;) {
        size_t index = fresh[fresh_count - 1 - (back ? back * (fresh_count - 1) / (count - 1) : 0)];
        add_to_history(feed, &dumps->items[index], stamps[index], failure);
    }
    free(fresh);
}

// A dump leaves the history when its file goes, as under HEAPTALLY_KEEP, unless it is pinned.
static void follow_dumps(struct feed *feed, const moment_list *dumps, struct failure *failure) {
    struct page_history *history = &feed->history;
    stamp_list sorted = {0};
    uint32_t *stamps = calloc(dumps->count + 1, sizeof *stamps);
    ARRAY_EXTEND(sorted, dumps->count);
    for (size_t i = 0; i < dumps->count; i++)
        sorted.items[i] = stamps[i] = stamp_of(&dumps->items[i]);
    if (sorted.count)
        qsort(sorted.items, sorted.count, sizeof *stamps, compare_stamps);
    if (sorted.count != feed->known_dumps.count ||
        (sorted.count &&
         memcmp(sorted.items, feed->known_dumps.items, sorted.count * sizeof *stamps) != 0)) {
        for (size_t i = history->moments.count; i--;)
            if (!history->moments.items[i].pin &&
                !has_stamp(&sorted, history->moments.items[i].stamp))
                history_remove(history, i);
        load_new_dumps(feed, dumps, stamps, failure);
    }
    free(feed->known_dumps.items);
    feed->known_dumps = sorted;
    free(stamps);
}

static bool has_sampled(const struct profile *profile) {
    return count_fact(profile, FACT_SAMPLES_TAKEN, (int64_t)profile->samples.count) > 0;
}

// A snapshot from before a program's first sample shows nothing but a warning of just that.
static bool is_blank(const struct kept_moment *moment) {
    return !moment->name && !has_sampled(moment->profile);
}

// Beside a snapshot of a program that has hardly begun, all that it loads at start-up would seem to
// grow. A scan was asked for, and stays.
static bool is_premature(const struct kept_moment *moment, const struct profile *later) {
    return !moment->name && can_pair(moment->profile, later) &&
           !has_holder_labels(moment->profile) &&
           count_fact(moment->profile, FACT_UPTIME, START_UP_NS) < START_UP_NS;
}

void feed_add_snapshot(struct feed *feed, struct profile *profile) {
    struct page_history *history = &feed->history;
    for (size_t i = history->moments.count; has_sampled(profile) && i--;) {
        const struct kept_moment *moment = &history->moments.items[i];
        if (!moment->pin && (is_blank(moment) || is_premature(moment, profile)))
            history_remove(history, i);
    }
    history_add(history, profile, NULL, 0);
}

// So a reader need not wait a whole interval to see more than the program's first moments.
static bool has_started_since(const struct feed *feed, const struct kept_moment *latest) {
    return count_fact(latest->profile, FACT_UPTIME, START_UP_NS) < START_UP_NS &&
           steady_ns() - feed->snapshot_ns >= START_UP_NS;
}

static void add_snapshot(struct feed *feed, struct failure *failure) {
    struct profile *profile = feed_read(feed, 0, FOR_REPORT, failure);
    if (!profile)
        return;
    struct page_history *history = &feed->history;
    feed->snapshot_ns = steady_ns();
    if (history->moments.count && profile->time_ns == feed->snapshot_time_ns) {
        profile_free(profile); // a dead process's ledger stands still
        return;
    }
    feed->snapshot_time_ns = profile->time_ns;
    feed_add_snapshot(feed, profile);
}

bool feed_update_history(struct feed *feed, uint64_t fresh_ns, struct failure *failure) {
    const struct page_history *history = &feed->history;
    fail(failure, "none of the dumps can be read");
    bool has_dumps = feed_has_dumps(feed);
    moment_list moments = has_dumps ? list_moments(feed, failure) : (moment_list){0};
    follow_dumps(feed, &moments, failure);
    moments_end(&moments);
    size_t count = history->moments.count;
    if (!has_dumps && (!count || is_blank(&history->moments.items[count - 1]) ||
                       has_started_since(feed, &history->moments.items[count - 1]) ||
                       steady_ns() - feed->snapshot_ns >= fresh_ns))
        add_snapshot(feed, failure);
    return history->moments.count;
}
