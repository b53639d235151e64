#include "tools/agent/serve/reading.h"

#include "tools/base/message.h"
#include "tools/source/load.h"

#include <stdlib.h>

#define OTHERS_RUN "only one of several profiled processes is served; --all serves their sum"

bool has_cumulative_totals(const struct profile *profile) {
    return profile_fact(profile, FACT_DROPPED_EVER);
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
    cumulative_take_in(member->notes, member->run, profile, MAY_BE_ELDEST);
    return cumulative_show(member->notes, profile);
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
static bool add_member(struct feed *feed, const struct followed *member, enum reading_use use,
                       struct service_sum *sum, struct failure *failure) {
    if (member->is_retired || followed_state(member) != PROCESS_RUNNING)
        return true;
    struct profile *profile = followed_profile(member, failure);
    if (!profile)
        return failure->cause == CAUSE_GONE;
    if (use == FOR_SCRAPER) {
        label_with_process(profile, WITHOUT_PID);
        cumulative_take_in(&feed->totals, member->run, profile, MAY_BE_ELDEST);
    }
    return service_sum_add(sum, profile, failure);
}

static struct profile *read_service(struct feed *feed, enum reading_use use,
                                    struct failure *failure) {
    struct service_sum *summing = service_sum_new(use == FOR_REPORT ? WITH_PID : WITHOUT_PID);
    bool is_good = true;
    ARRAY_EACH (member, feed->follower.members)
        is_good = is_good && add_member(feed, *member, use, summing, failure);
    struct profile *sum = service_sum_end(summing);
    if (is_good && !sum)
        fail_because(failure, CAUSE_GONE, "all of the processes have exited");
    if (!is_good || !sum) {
        profile_free(sum);
        return NULL;
    }
    size_t refused_count = feed->follower.refused_count;
    if (refused_count) {
        profile_add_fact(sum, FACT_WARNING, "%zu more could not be read, for want of permission",
                         refused_count);
        profile_add_fact(sum, "#" FACT_LEFT_OUT, "%zu", refused_count);
    }
    return use == FOR_SCRAPER ? cumulative_show(&feed->totals, sum) : sum;
}

static struct profile *read_dumps(struct feed *feed, enum reading_use use,
                                  struct failure *failure) {
    static const struct load_options PLAIN;
    const struct follow_target *target = &feed->follower.target;
    bool sums = feed->is_service && !target->dump && catalog_read_facts(&feed->catalog, failure) &&
                feed->catalog.processes.count;
    struct profile *profile =
        target->dump ? load_unprepared(target->dump, &PLAIN, failure)
                     : catalog_load_latest(&feed->catalog, target->folder, sums, false,
                                           use == FOR_REPORT ? WITH_PID : WITHOUT_PID, failure);
    if (!profile || !prepare_profile(profile, target->dump ?: target->folder, &PLAIN, failure)) {
        profile_free(profile);
        return NULL;
    }
    if (!target->dump && !sums)
        warn_of_other_processes(profile, target->folder, 0);
    return profile;
}

struct profile *feed_read(struct feed *feed, pid_t pid, enum reading_use use,
                          struct failure *failure) {
    feed_scan(feed);
    struct followed *member = feed_choose(feed, pid, PROCESS_RUNNING);
    struct profile *profile = NULL;
    if (member && !pid && feed->is_service)
        profile = read_service(feed, use, failure);
    else if (!member && !pid && feed_has_dumps(feed))
        profile = read_dumps(feed, use, failure);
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
    return profile;
}
