#include "tools/agent/serve/routes.h"

#include "tools/agent/schedule.h"
#include "tools/analysis/merge/inheritance.h"
#include "tools/analysis/merge/merge_facts.h"
#include "tools/analysis/merge/service.h"
#include "tools/base/memory.h"
#include "tools/proc/window.h"

#include <stdlib.h>

// One process as it was when the window opened.
struct opening {
    uint64_t run;
    baseline totals;
};

// What Go's ?seconds= answers: by how much each figure has changed.
struct delta {
    pid_t only; // the one process that it is about, or 0 for the whole service
    int64_t time_ns;
    ARRAY(struct opening) openings;
};

static bool is_watched(const struct delta *delta, const struct followed *member) {
    return !member->is_retired && (!delta->only || member->pid == delta->only) &&
           followed_state(member) == PROCESS_RUNNING;
}

// Each worker that frees an inherited object frees only its own copy, so in a service none of that
// counts. False, with the reply left alone, if a worker has just ended.
static bool read_sites(const struct delta *delta, const struct followed *member,
                       struct sites *sites, struct http_reply *reply) {
    struct failure failure;
    *sites = (struct sites){.profile = followed_profile(member, &failure)};
    if (!sites->profile) {
        if (delta->only || failure.cause != CAUSE_GONE)
            http_fail(reply, failure.cause == CAUSE_GONE ? 503 : 500, "%s", failure.text);
        return false;
    }
    if (!delta->only) {
        forget_inherited(sites->profile, FORGET_EVERYTHING);
        label_with_process(sites->profile, WITHOUT_PID);
    }
    sites_gather(sites, sites->profile);
    return true;
}

static void add_opening(struct delta *delta, const struct followed *member,
                        struct http_reply *reply) {
    struct sites sites;
    if (read_sites(delta, member, &sites, reply)) {
        struct opening *opening = APPEND(delta->openings);
        *opening = (struct opening){.run = member->run};
        sites_remember(&sites, &opening->totals);
        delta->time_ns = delta->time_ns ?: sites.profile->time_ns;
    }
    sites_end(&sites);
}

static void open_window(struct feed *feed, pid_t pid, bool changes_rate, struct delta *delta,
                        struct http_reply *reply) {
    feed_scan(feed);
    const struct followed *chosen = feed_choose(feed, pid, PROCESS_RUNNING);
    if (!chosen && pid && !feed_choose(feed, pid, PROCESS_KILLED))
        http_fail(reply, 404, "process %d is not one of those served here", pid);
    else if (!chosen)
        http_fail(reply, 400, "\"seconds\" needs a running process");
    else if (changes_rate && !chosen->process)
        http_fail(reply, 400, "\"rate\" needs a server that was given a pid");
    else if (pid || !feed->is_service)
        delta->only = chosen->pid;
    ARRAY_EACH (member, feed->follower.members)
        if (chosen && reply->status == 0 &&
            (delta->only ? *member == chosen : is_watched(delta, *member)))
            add_opening(delta, *member, reply);
}

static bool has_joined(const struct window *window, pid_t pid) {
    ARRAY_EACH (member, window->members)
        if (process_pid(member->process) == pid)
            return true;
    return false;
}

// A worker may end at any moment, but nothing else may go wrong.
static void heed(const struct delta *delta, const struct failure *failure, int status,
                 struct http_reply *reply) {
    if (reply->status == 0 && (delta->only || failure->cause != CAUSE_GONE))
        http_fail(reply, status, "%s", failure->text);
}

// Each gets a handle of its own, since the feed may let go of its own meanwhile.
static void change_rates(struct feed *feed, const struct delta *delta, struct window *window,
                         struct http_reply *reply) {
    ARRAY(pid_t) pids = {0};
    feed_enter(feed);
    feed_scan(feed);
    ARRAY_EACH (each, feed->follower.members)
        if (is_watched(delta, *each) && !has_joined(window, (*each)->pid))
            *APPEND(pids) = (*each)->pid;
    feed_leave(feed);
    ARRAY_EACH (pid, pids) {
        struct failure failure;
        struct process *process = reply->status ? NULL : process_open(*pid, &failure);
        const struct window_member *member = process ? window_join(window, process) : NULL;
        if (!member)
            heed(delta, &failure, 500, reply);
        else if (member->is_dropped)
            heed(delta, &member->failure, member->failure.cause == CAUSE_BUSY ? 409 : 500, reply);
    }
    free(pids.items);
}

static void sit_out(struct feed *feed, const struct http_request *request,
                    const struct delta *delta, struct window *window, struct http_reply *reply) {
    while (reply->status == 0) {
        if (window->has_rate)
            change_rates(feed, delta, window, reply);
        uint64_t wait_ns = window_next_wait_ns(window);
        ARRAY_EACH (member, window->members)
            if (member->is_dropped)
                heed(delta, &member->failure, 503, reply);
        if (!wait_ns)
            return;
        if (reply->status == 0 && !http_wait(request, steady_ns() + wait_ns))
            http_fail(reply, 503, "the window was cut short");
    }
}

// A worker that has come since the window opened has none, and all that it has done is new.
static const baseline *totals_at_opening(const struct delta *delta, uint64_t run) {
    ARRAY_EACH (opening, delta->openings)
        if (opening->run == run)
            return &opening->totals;
    return NULL;
}

static void add_change(const struct delta *delta, const struct followed *member,
                       struct copier *changes, struct merge_facts *facts,
                       struct http_reply *reply) {
    const baseline *before = totals_at_opening(delta, member->run);
    struct sites sites = {0};
    if ((before || !delta->only) && read_sites(delta, member, &sites, reply)) {
        if (!changes->copy)
            changes->copy = heap_profile_like(sites.profile);
        merge_facts_add(facts, sites.profile);
        if (before) {
            sites_subtract_allocated(&sites, before);
            sites_subtract_live(&sites, before);
        }
        copier_set_source(changes, sites.profile);
        ARRAY_EACH (row, sites.rows)
            site_add_to(changes, row);
    }
    sites_end(&sites);
}

static struct profile *close_window(struct feed *feed, const struct delta *delta,
                                    struct http_reply *reply) {
    struct copier changes = {.rules.labels = KEEP_TEXT_LABELS};
    struct merge_facts facts = {.is_service = true};
    feed_scan(feed);
    ARRAY_EACH (member, feed->follower.members)
        if (reply->status == 0 && is_watched(delta, *member))
            add_change(delta, *member, &changes, &facts, reply);
    copier_end(&changes);
    struct profile *summed = profile_new();
    merge_facts_end(&facts, summed);
    if (changes.copy && !delta->only) { // or else it would have only the first process's facts
        changes.copy->comments.count = 0;
        ARRAY_EACH (comment, summed->comments)
            profile_add_comment(changes.copy, profile_string(summed, *comment));
    }
    profile_free(summed);
    if (reply->status == 0 && !changes.copy)
        http_fail(reply, 503, "the process has exited, or replaced its program");
    if (reply->status == 0)
        return changes.copy;
    profile_free(changes.copy);
    return NULL;
}

struct profile *watch_window(struct served *served, const struct http_request *request,
                             uint64_t seconds, uint64_t rate, struct http_reply *reply) {
    struct delta delta = {0};
    struct profile *changes = NULL;
    pid_t pid;
    if (!requested_pid(request, &pid, reply))
        return NULL;
    feed_enter(&served->feed);
    open_window(&served->feed, pid, rate, &delta, reply);
    feed_leave(&served->feed);
    struct window window = {
        .duration_ns = seconds * NS_PER_SECOND, .rate = rate, .has_rate = rate != 0};
    sit_out(&served->feed, request, &delta, &window, reply);
    ARRAY_EACH (member, window.members)
        process_close(member->process);
    window_end(&window);
    if (reply->status == 0) {
        feed_enter(&served->feed);
        changes = close_window(&served->feed, &delta, reply);
        feed_leave(&served->feed);
    }
    if (changes) {
        changes->duration_ns = changes->time_ns - delta.time_ns;
        changes->period = rate ? (int64_t)rate : changes->period;
    }
    ARRAY_EACH (opening, delta.openings)
        free(opening->totals.items);
    free(delta.openings.items);
    return changes;
}
