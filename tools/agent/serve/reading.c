#include "tools/agent/serve/reading.h"

#include "tools/analysis/names/demangle.h"
#include "tools/base/message.h"
#include "tools/source/load.h"
#include "tools/source/other_processes.h"
#include "tools/source/service_load.h"

#include <stdlib.h>

#define OTHERS_RUN "only one of several profiled processes is served; --all serves their sum"

bool has_cumulative_totals(const struct profile *profile) {
    return profile_fact(profile, FACT_DROPPED_EVER);
}

static struct profile *or_fail(struct profile *profile, struct failure *failure) {
    if (!profile)
        fail(failure, "out of memory");
    return profile;
}

static size_t count_running(const struct feed *feed) {
    size_t count = 0;
    ARRAY_EACH (member, feed->follower.members)
        count += !(*member)->is_retired && followed_state(*member) == PROCESS_RUNNING;
    return count;
}

static struct profile *read_member(struct followed *member, enum reading_use use,
                                   struct failure *failure) {
    struct profile *profile = followed_profile(member, failure);
    if (!profile || use == FOR_REPORT)
        return profile;
    if (!member->notes)
        member->notes = calloc(1, sizeof(struct cumulative));
    if (member->notes && cumulative_take_in(member->notes, member->run, profile, MAY_BE_ELDEST))
        return or_fail(cumulative_show(member->notes, profile), failure);
    profile_free(profile);
    return or_fail(NULL, failure);
}

void feed_take_last_reading(struct feed *feed, const struct followed *member) {
    struct failure failure;
    bool is_wanted = feed->totals.rows.copy && !member->is_retired && member->ledger_file >= 0;
    struct profile *profile = is_wanted ? followed_profile(member, &failure) : NULL;
    if (!profile)
        return;
    label_with_process(profile, WITHOUT_PID);
    cumulative_take_in(&feed->totals, member->run, profile, IS_LATECOMER);
    profile_free(profile);
}

// A worker may end at any moment. Any other failure is the whole reading's: to leave the worker out
// would show its heap as freed.
static bool read_members(struct feed *feed, enum reading_use use, profile_list *profiles,
                         struct failure *failure) {
    ARRAY_EACH (each, feed->follower.members) {
        const struct followed *member = *each;
        if (member->is_retired || followed_state(member) != PROCESS_RUNNING)
            continue;
        struct profile *profile = followed_profile(member, failure);
        if (!profile && failure->cause == CAUSE_GONE)
            continue;
        if (!profile || !(profile_list_add(profiles, profile) || or_fail(NULL, failure)))
            return false;
        if (use == FOR_REPORT)
            continue;
        label_with_process(profile, WITHOUT_PID);
        if (!cumulative_take_in(&feed->totals, member->run, profile, MAY_BE_ELDEST))
            return fail(failure, "out of memory");
    }
    return profiles->count || fail_because(failure, CAUSE_GONE, "all of the processes have exited");
}

static struct profile *read_service(struct feed *feed, enum reading_use use,
                                    struct failure *failure) {
    profile_list profiles = {0};
    if (!read_members(feed, use, &profiles, failure)) {
        profile_list_end(&profiles);
        return NULL;
    }
    struct profile *sum =
        service_sum(&profiles, use == FOR_REPORT ? WITH_PID : WITHOUT_PID, failure);
    if (sum && feed->follower.refused_count)
        profile_add_fact(sum, FACT_WARNING, "%zu more could not be read, for want of permission",
                         feed->follower.refused_count);
    return sum && use == FOR_SCRAPER ? or_fail(cumulative_show(&feed->totals, sum), failure) : sum;
}

static struct profile *read_dumps(struct feed *feed, const path_list *dumps, enum reading_use use,
                                  struct failure *failure) {
    const char *folder = feed->follower.target.folder;
    if (feed->is_service && folder && !dump_catalog_update(&feed->catalog, folder, failure))
        return NULL;
    if (!feed->catalog.processes.count) {
        struct profile *newest =
            load_profile(dumps->items[dumps->count - 1], &(struct load_options){0}, failure);
        if (newest && folder)
            warn_of_other_processes(newest, folder);
        return newest;
    }
    struct profile *sum = load_latest_dumps(&feed->catalog, false,
                                            use == FOR_REPORT ? WITH_PID : WITHOUT_PID, failure);
    if (sum)
        demangle_functions(sum);
    return sum;
}

struct profile *feed_read(struct feed *feed, pid_t pid, enum reading_use use,
                          struct failure *failure) {
    feed_scan(feed);
    struct followed *member = feed_choose(feed, pid, PROCESS_RUNNING);
    path_list dumps = member || pid ? (path_list){0} : feed_list_dumps(feed);
    struct profile *profile = NULL;
    if (member && !pid && feed->is_service)
        profile = read_service(feed, use, failure);
    else if (dumps.count)
        profile = read_dumps(feed, &dumps, use, failure);
    else if (member || (member = feed_choose(feed, pid, PROCESS_KILLED)))
        profile = read_member(member, use, failure);
    else if (pid)
        fail_because(failure, CAUSE_GONE, "process %d is not one of those served here", pid);
    else
        fail_because(failure, CAUSE_GONE, "there is no profiled process or dump to serve just now");
    if (profile && !pid && !feed->is_service && count_running(feed) > 1) {
        profile_add_fact_once(profile, FACT_WARNING, OTHERS_RUN);
        if (!feed->has_told_of_others)
            say(OTHERS_RUN);
        feed->has_told_of_others = true;
    }
    path_list_end(&dumps);
    return profile;
}
