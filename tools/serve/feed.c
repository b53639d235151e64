#include "tools/serve/feed.h"

#include "tools/agent/schedule.h"
#include "tools/input/directory.h"
#include "tools/input/load.h"
#include "tools/output/message.h"
#include "tools/serve/cumulative.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

// A rest of three times the work holds the server to a quarter of a core.
#define REST_FACTOR 3
#define LONGEST_REST_NS NS_PER_SECOND

bool feed_start(struct feed *feed, const struct follow_target *target, size_t history_limit) {
    *feed = (struct feed){.lock = PTHREAD_MUTEX_INITIALIZER, .history.limit = history_limit};
    mallopt(M_ARENA_MAX, 1); // or each client's thread would keep a heap of its own
    return follower_start(&feed->follower, target);
}

static void retire(struct followed *member) {
    if (member->notes)
        cumulative_end(member->notes);
    free(member->notes);
    followed_retire(member);
}

void feed_end(struct feed *feed) {
    ARRAY_EACH (member, feed->follower.members)
        retire(*member);
    follower_end(&feed->follower);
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

// Of those that have ended, only the last to be killed in a folder is still of interest.
void feed_scan(struct feed *feed) {
    follower_scan(&feed->follower);
    struct followed *killed = NULL;
    ARRAY_EACH (each, feed->follower.members) {
        struct followed *member = *each;
        enum fate fate = followed_fate(member);
        if (fate == FATE_KILLED && !feed->follower.target.root &&
            (!killed || killed->began_ns < member->began_ns)) {
            if (killed)
                retire(killed);
            killed = member;
        } else if (fate != FATE_RUNNING) {
            retire(member);
        }
    }
}

static struct followed *choose(const struct feed *feed, pid_t pid, enum fate fate) {
    struct followed *oldest = NULL;
    ARRAY_EACH (each, feed->follower.members) {
        struct followed *member = *each;
        if (member->is_retired || (pid && member->pid != pid) || followed_fate(member) != fate)
            continue;
        if (member->pid == feed->follower.target.root)
            return member;
        if (!oldest || member->began_ns < oldest->began_ns)
            oldest = member;
    }
    return oldest;
}

static path_list list_dumps(const struct feed *feed) {
    const struct follow_target *target = &feed->follower.target;
    path_list paths = {0};
    struct failure none;
    if (target->dump || (target->folder && !target->root))
        expand_argument(target->dump ? target->dump : target->folder, &paths, &none);
    return paths;
}

static struct profile *load_dump(const char *path, struct failure *failure) {
    return load_profile(path, &(struct load_options){0}, failure);
}

struct profile *feed_read(struct feed *feed, pid_t pid, struct followed **member,
                          struct failure *failure) {
    feed_scan(feed);
    path_list dumps = {0};
    if (!(*member = choose(feed, pid, FATE_RUNNING)) && !pid)
        dumps = list_dumps(feed);
    struct profile *profile = NULL;
    if (dumps.count)
        profile = load_dump(dumps.items[dumps.count - 1], failure);
    else if (*member || (*member = choose(feed, pid, FATE_KILLED)))
        profile = followed_profile(*member, failure);
    else if (pid)
        fail_because(failure, CAUSE_GONE, "process %d is not one of those served here", pid);
    else
        fail_because(failure, CAUSE_GONE, "there is no profiled process or dump to serve just now");
    path_list_end(&dumps);
    return profile;
}

bool feed_accumulate(struct followed *member, struct sites *sites) {
    if (!member->notes)
        member->notes = calloc(1, sizeof(struct cumulative));
    return member->notes && cumulative_apply(member->notes, sites);
}

bool feed_is_running(const struct feed *feed) {
    return choose(feed, 0, FATE_RUNNING);
}

static uint32_t stamp_of(const char *path) {
    struct stat status = {0};
    stat(path, &status);
    uLong sum = crc32(0, (const Bytef *)path, strlen(path));
    return crc32(sum, (const Bytef *)&status.st_ctim, sizeof status.st_ctim);
}

static int compare_stamps(const void *left, const void *right) {
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

static bool has_stamp(const stamp_list *sorted, uint32_t stamp) {
    return sorted->count &&
           bsearch(&stamp, sorted->items, sorted->count, sizeof stamp, compare_stamps);
}

static bool is_in_history(const struct history *history, uint32_t stamp) {
    ARRAY_EACH (moment, history->moments)
        if (moment->name && moment->stamp == stamp)
            return true;
    return false;
}

// Loads the files that are new, so that what the page has shown stays. Of too many, it takes some
// that are evenly spaced back from the newest. `stamps` has one for each of `dumps`.
static void load_new_dumps(struct feed *feed, const path_list *dumps, const uint32_t *stamps,
                           struct failure *failure) {
    struct history *history = &feed->history;
    size_t *fresh = calloc(dumps->count + 1, sizeof *fresh), fresh_count = 0;
    for (size_t i = 0; fresh && i < dumps->count; i++)
        if (!is_in_history(history, stamps[i]) &&
            (i == dumps->count - 1 || !has_stamp(&feed->known_dumps, stamps[i])))
            fresh[fresh_count++] = i;
    size_t count = fresh_count < history->limit ? fresh_count : history->limit;
    for (size_t back = count; back--;) {
        size_t index = fresh[fresh_count - 1 - (back ? back * (fresh_count - 1) / (count - 1) : 0)];
        struct profile *profile = load_dump(dumps->items[index], failure);
        if (profile)
            history_add(history, profile, basename(dumps->items[index]), stamps[index]);
        else
            say("%s", failure->text);
    }
    free(fresh);
}

// A dump leaves the history when its file goes, as under HEAPTALLY_KEEP, unless it is pinned.
static void follow_dumps(struct feed *feed, const path_list *dumps, struct failure *failure) {
    struct history *history = &feed->history;
    stamp_list sorted = {0};
    uint32_t *stamps = calloc(dumps->count + 1, sizeof *stamps);
    if (!stamps || (dumps->count && !ARRAY_EXTEND(sorted, dumps->count))) {
        free(stamps);
        return;
    }
    for (size_t i = 0; i < dumps->count; i++)
        sorted.items[i] = stamps[i] = stamp_of(dumps->items[i]);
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

// A snapshot from before a program's first sample shows nothing but a warning of just that.
static bool is_blank(const struct moment *moment) {
    return !moment->name && moment->profile->samples.count == 0;
}

static void add_snapshot(struct feed *feed, struct failure *failure) {
    struct followed *member;
    struct profile *profile = feed_read(feed, 0, &member, failure);
    if (!profile)
        return;
    struct history *history = &feed->history;
    feed->snapshot_ns = steady_ns();
    if (history->moments.count && profile->time_ns == feed->snapshot_time_ns) {
        profile_free(profile); // a dead process's ledger stands still
        return;
    }
    feed->snapshot_time_ns = profile->time_ns;
    for (size_t i = history->moments.count; profile->samples.count && i--;)
        if (is_blank(&history->moments.items[i]) && !history->moments.items[i].pin)
            history_remove(history, i);
    history_add(history, profile, NULL, 0);
}

bool feed_update_history(struct feed *feed, uint64_t fresh_ns, struct failure *failure) {
    const struct history *history = &feed->history;
    fail(failure, "none of the dumps can be read");
    path_list dumps = list_dumps(feed);
    follow_dumps(feed, &dumps, failure);
    size_t count = history->moments.count;
    if (!dumps.count && (!count || is_blank(&history->moments.items[count - 1]) ||
                         steady_ns() - feed->snapshot_ns >= fresh_ns))
        add_snapshot(feed, failure);
    path_list_end(&dumps);
    return history->moments.count;
}
