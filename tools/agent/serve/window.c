#include "tools/agent/serve/routes.h"

#include "tools/agent/schedule.h"
#include "tools/analysis/merge/inheritance.h"
#include "tools/analysis/merge/merge_facts.h"
#include "tools/analysis/merge/service.h"
#include "tools/base/memory.h"
#include "tools/proc/rate_control.h"

#include <stdlib.h>

// One process as it was when the window opened.
struct opening {
    uint64_t run;
    pid_t pid;
    baseline totals;
    struct process *process; // this and the next only with ?rate=
    struct rate_window *rate;
};

struct window {
    pid_t only; // the one process that it is about, or 0 for the whole service
    int64_t time_ns;
    ARRAY(struct opening) openings;
};

static bool is_watched(const struct window *window, const struct followed *member) {
    return !member->is_retired && (!window->only || member->pid == window->only) &&
           followed_state(member) == PROCESS_RUNNING;
}

// Each worker that frees an inherited object frees only its own copy, so in a service none of that
// counts. False, with the reply left alone, if a worker has just ended.
static bool read_sites(const struct window *window, const struct followed *member,
                       struct sites *sites, struct http_reply *reply) {
    struct failure failure;
    *sites = (struct sites){.profile = followed_profile(member, &failure)};
    if (!sites->profile) {
        if (window->only || failure.cause != CAUSE_GONE)
            http_fail(reply, failure.cause == CAUSE_GONE ? 503 : 500, "%s", failure.text);
        return false;
    }
    if (!window->only) {
        forget_inherited(sites->profile, FORGET_EVERYTHING);
        label_with_process(sites->profile, WITHOUT_PID);
    }
    sites_gather(sites, sites->profile);
    return true;
}

static void add_opening(struct window *window, const struct followed *member,
                        struct http_reply *reply) {
    struct sites sites;
    if (read_sites(window, member, &sites, reply)) {
        struct opening *opening = APPEND(window->openings);
        *opening = (struct opening){.run = member->run, .pid = member->pid};
        sites_remember(&sites, &opening->totals);
        window->time_ns = window->time_ns ?: sites.profile->time_ns;
    }
    sites_end(&sites);
}

static void open_window(struct feed *feed, pid_t pid, bool changes_rate, struct window *window,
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
        window->only = chosen->pid;
    ARRAY_EACH (member, feed->follower.members)
        if (chosen && reply->status == 0 &&
            (window->only ? *member == chosen : is_watched(window, *member)))
            add_opening(window, *member, reply);
}

static void change_rates(struct window *window, uint64_t rate, struct http_reply *reply) {
    struct failure failure;
    ARRAY_EACH (each, window->openings) {
        if (reply->status || ((each->process = process_open(each->pid, &failure)) &&
                              (each->rate = rate_window_open(each->process, rate, &failure))))
            continue;
        if (window->only || failure.cause != CAUSE_GONE)
            http_fail(reply, failure.cause == CAUSE_BUSY ? 409 : 500, "%s", failure.text);
    }
}

static void sit_out(const struct http_request *request, const struct window *window,
                    uint64_t seconds, struct http_reply *reply) {
    uint64_t end_ns = steady_ns() + seconds * NS_PER_SECOND;
    struct failure failure;
    while (reply->status == 0 && steady_ns() < end_ns) {
        if (!http_wait(request, earlier_of(end_ns, steady_ns() + RATE_WINDOW_RENEW_NS)))
            http_fail(reply, 503, "the window was cut short");
        ARRAY_EACH (each, window->openings)
            if (each->rate && !rate_window_renew(each->rate, &failure) &&
                (window->only || failure.cause != CAUSE_GONE))
                http_fail(reply, 503, "%s", failure.text);
    }
}

// A worker that has come since the window opened has none, and all that it has done is new.
static const baseline *totals_at_opening(const struct window *window, uint64_t run) {
    ARRAY_EACH (opening, window->openings)
        if (opening->run == run)
            return &opening->totals;
    return NULL;
}

static void add_change(const struct window *window, const struct followed *member,
                       struct copier *changes, struct merge_facts *facts,
                       struct http_reply *reply) {
    const baseline *before = totals_at_opening(window, member->run);
    struct sites sites = {0};
    if ((before || !window->only) && read_sites(window, member, &sites, reply)) {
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

static struct profile *close_window(struct feed *feed, const struct window *window,
                                    struct http_reply *reply) {
    struct copier changes = {.rules.labels = KEEP_TEXT_LABELS};
    struct merge_facts facts = {.is_service = true};
    feed_scan(feed);
    ARRAY_EACH (member, feed->follower.members)
        if (reply->status == 0 && is_watched(window, *member))
            add_change(window, *member, &changes, &facts, reply);
    copier_end(&changes);
    struct profile *summed = profile_new();
    merge_facts_end(&facts, summed);
    if (changes.copy && !window->only) { // or else it would have only the first process's facts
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
    struct window window = {0};
    struct profile *changes = NULL;
    pid_t pid;
    if (!requested_pid(request, &pid, reply))
        return NULL;
    feed_enter(&served->feed);
    open_window(&served->feed, pid, rate, &window, reply);
    feed_leave(&served->feed);
    if (rate)
        change_rates(&window, rate, reply);
    sit_out(request, &window, seconds, reply);
    ARRAY_EACH (opening, window.openings) {
        rate_window_close(opening->rate);
        process_close(opening->process);
    }
    if (reply->status == 0) {
        feed_enter(&served->feed);
        changes = close_window(&served->feed, &window, reply);
        feed_leave(&served->feed);
    }
    if (changes) {
        changes->duration_ns = changes->time_ns - window.time_ns;
        changes->period = rate ? (int64_t)rate : changes->period;
    }
    ARRAY_EACH (opening, window.openings)
        free(opening->totals.items);
    free(window.openings.items);
    return changes;
}
