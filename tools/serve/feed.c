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

static uint32_t checksum_of(const path_list *paths) {
    uLong sum = 0;
    ARRAY_EACH (path, *paths) {
        struct stat status = {0};
        stat(*path, &status);
        sum = crc32(sum, (const Bytef *)*path, strlen(*path));
        sum = crc32(sum, (const Bytef *)&status.st_ctim, sizeof status.st_ctim);
    }
    return sum;
}

// Of too many, it takes some that are evenly spaced back from the newest.
static void load_dumps(struct history *history, const path_list *dumps, struct failure *failure) {
    history_clear(history);
    size_t count = dumps->count < history->limit ? dumps->count : history->limit;
    for (size_t back = count; back--;) {
        size_t steps = back ? back * (dumps->count - 1) / (count - 1) : 0;
        const char *path = dumps->items[dumps->count - 1 - steps];
        struct profile *profile = load_dump(path, failure);
        if (profile)
            history_add(history, profile, basename(path));
        else
            say("%s", failure->text);
    }
}

static void add_snapshot(struct feed *feed, struct failure *failure) {
    struct followed *member;
    struct profile *profile = feed_read(feed, 0, &member, failure);
    if (!profile)
        return;
    const struct history *history = &feed->history;
    feed->snapshot_ns = steady_ns();
    if (history->moments.count &&
        history->moments.items[history->moments.count - 1].profile->time_ns == profile->time_ns)
        profile_free(profile); // a dead process's ledger stands still
    else
        history_add(&feed->history, profile, NULL);
}

bool feed_update_history(struct feed *feed, uint64_t fresh_ns, struct failure *failure) {
    fail(failure, "none of the dumps can be read");
    path_list dumps = list_dumps(feed);
    uint32_t checksum = checksum_of(&dumps);
    if (checksum != feed->dumps_checksum)
        load_dumps(&feed->history, &dumps, failure);
    feed->dumps_checksum = checksum;
    if (!dumps.count &&
        (!feed->history.moments.count || steady_ns() - feed->snapshot_ns >= fresh_ns))
        add_snapshot(feed, failure);
    path_list_end(&dumps);
    return feed->history.moments.count;
}
