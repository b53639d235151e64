// The endpoints of Go's net/http/pprof that concern a heap.
#include "dump/profile/pprof_write.h"
#include "tools/agent/export.h"
#include "tools/agent/schedule.h"
#include "tools/output/text.h"
#include "tools/process/rate_control.h"
#include "tools/serve/routes.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define MAX_WINDOWS 8
#define MAX_WINDOW_SECONDS 3600

struct heap_query {
    enum heap_type default_type;
    uint64_t seconds; // 0 for a snapshot
    uint64_t rate;    // 0 to leave it alone
    bool is_full;
};

// The start of a ?seconds=N.
struct window {
    uint64_t run;
    pid_t pid;
    int64_t time_ns;
    baseline totals;
    struct process *process; // this and the next only with ?rate=
    struct rate_window *rate;
};

static bool is_on(const char *parameter) {
    return parameter && strcmp(parameter, "0") != 0;
}

// Any web page can make a browser ask for this, though it cannot read the answer.
static bool is_from_another_site(const struct http_request *request) {
    const char *site = http_header(request, "Sec-Fetch-Site");
    return site && strcmp(site, "none") != 0 && strcmp(site, "same-origin") != 0;
}

static bool read_query(const struct served *served, const struct http_request *request,
                       struct heap_query *query, struct http_reply *reply) {
    const char *seconds = http_parameter(request, "seconds"),
               *rate = http_parameter(request, "rate");
    query->is_full = is_on(http_parameter(request, "full"));
    if (seconds && (!parse_count(seconds, &query->seconds) || query->seconds == 0))
        http_fail(reply, 400, "invalid value for \"seconds\" - must be a positive integer");
    else if (query->seconds > MAX_WINDOW_SECONDS)
        http_fail(reply, 400, "invalid value for \"seconds\" - at most %d", MAX_WINDOW_SECONDS);
    else if (is_on(http_parameter(request, "debug")))
        http_fail(reply, 400, "there is no text form; see the page at /, or use `heaptally top`");
    else if (seconds && query->is_full)
        http_fail(reply, 400, "seconds and full params are incompatible");
    else if (rate && !served->allows_rate)
        http_fail(reply, 403, "\"rate\" slows the process, so it needs a server with --allow-rate");
    else if (rate && is_from_another_site(request))
        http_fail(reply, 403, "another web site may not change the rate");
    else if (rate && (!seconds || !parse_size(rate, &query->rate) || query->rate == 0 ||
                      query->rate > RATE_MAX))
        http_fail(reply, 400,
                  "invalid value for \"rate\" - must be 1 byte or more, with \"seconds\"");
    return reply->status == 0;
}

static void attach(struct http_reply *reply, const struct heap_query *query, bool ok,
                   struct encoded file) {
    static const char *const names[2][2] = {
        {"attachment; filename=\"allocs\"", "attachment; filename=\"allocs-delta\""},
        {"attachment; filename=\"heap\"", "attachment; filename=\"heap-delta\""}};
    if (ok)
        *reply = (struct http_reply){
            .status = 200,
            .type = "application/octet-stream",
            .body = file.bytes,
            .size = file.size,
            .attachment = names[query->default_type == HEAP_INUSE_SPACE][query->seconds > 0]};
    else
        http_fail(reply, 500, "out of memory");
}

static bool export_sites(const struct sites *sites, const struct heap_query *query,
                         int64_t duration_ns, struct encoded *file) {
    struct export_form form = {.first_type = HEAP_ALLOC_OBJECTS,
                               .last_type = HEAP_INUSE_SPACE,
                               .default_type = query->default_type,
                               .time_ns = sites->profile->time_ns,
                               .duration_ns = duration_ns};
    return export_rows(sites->profile, sites->rows.items, sites->rows.count, &form, file);
}

static void answer_snapshot(struct served *served, const struct http_request *request,
                            const struct heap_query *query, struct http_reply *reply) {
    struct followed *member;
    struct profile *profile = read_requested(served, request, &member, reply);
    if (!profile)
        return;
    struct sites sites = {.profile = profile};
    struct encoded file = {0};
    bool ok;
    if (is_heap_profile(profile) && !has_heap_type(profile, query->default_type)) {
        http_fail(reply, 404, "the profile has no %s", KINDS[query->default_type].name);
        profile_free(profile);
        return;
    }
    if (query->is_full || !is_heap_profile(profile)) {
        profile->default_type = profile_intern(profile, KINDS[query->default_type].name);
        ok = pprof_encode(profile, &file.bytes, &file.size) == 0;
    } else {
        ok = sites_gather(&sites, profile) && (!member || feed_accumulate(member, &sites)) &&
             export_sites(&sites, query, 0, &file);
    }
    attach(reply, query, ok, file);
    sites_end(&sites);
}

static void start_window(struct served *served, const struct http_request *request,
                         const struct heap_query *query, struct window *window,
                         struct http_reply *reply) {
    struct followed *member;
    struct profile *profile = read_requested(served, request, &member, reply);
    if (!profile)
        return;
    struct sites sites = {.profile = profile};
    if (!member || followed_fate(member) != FATE_RUNNING)
        http_fail(reply, 400, "\"seconds\" needs a running process");
    else if (query->rate && !member->process)
        http_fail(reply, 400, "\"rate\" needs a server that was given a pid");
    else if (!sites_gather(&sites, profile) || !sites_remember(&sites, &window->totals))
        http_fail(reply, 500, "out of memory");
    if (member) {
        window->run = member->run;
        window->pid = member->pid;
        window->time_ns = profile->time_ns;
    }
    sites_end(&sites);
}

static void change_rate(struct window *window, uint64_t rate, struct http_reply *reply) {
    struct failure failure;
    if (!(window->process = process_open(window->pid, &failure)) ||
        !(window->rate = rate_window_open(window->process, rate, &failure)))
        http_fail(reply, failure.cause == CAUSE_BUSY ? 409 : 500, "%s", failure.text);
}

static void sit_out(const struct http_request *request, const struct window *window,
                    uint64_t seconds, struct http_reply *reply) {
    uint64_t end_ns = steady_ns() + seconds * NS_PER_SECOND;
    struct failure failure;
    while (reply->status == 0 && steady_ns() < end_ns)
        if (!http_wait(request, earlier_of(end_ns, steady_ns() + RATE_WINDOW_RENEW_NS)))
            http_fail(reply, 503, "the window was cut short");
        else if (window->rate && !rate_window_renew(window->rate, &failure))
            http_fail(reply, 503, "%s", failure.text);
}

static void finish_window(struct served *served, const struct heap_query *query,
                          const struct window *window, struct http_reply *reply) {
    struct followed *member;
    struct failure failure;
    struct sites sites = {.profile = feed_read(&served->feed, window->pid, &member, &failure)};
    struct encoded file = {0};
    if (!sites.profile || member->run != window->run) {
        http_fail(reply, 503, "%s",
                  sites.profile ? "the process replaced its program" : failure.text);
    } else if (sites_gather(&sites, sites.profile) &&
               sites_subtract_allocated(&sites, &window->totals) &&
               sites_subtract_live(&sites, &window->totals)) {
        if (query->rate)
            sites.profile->period = (int64_t)query->rate;
        bool ok = export_sites(&sites, query, sites.profile->time_ns - window->time_ns, &file);
        attach(reply, query, ok, file);
    } else {
        http_fail(reply, 500, "out of memory");
    }
    sites_end(&sites);
}

static void answer_window(struct served *served, const struct http_request *request,
                          const struct heap_query *query, struct http_reply *reply) {
    struct window window = {0};
    feed_enter(&served->feed);
    start_window(served, request, query, &window, reply);
    feed_leave(&served->feed);
    if (reply->status == 0 && query->rate)
        change_rate(&window, query->rate, reply);
    sit_out(request, &window, query->seconds, reply);
    rate_window_close(window.rate);
    process_close(window.process);
    if (reply->status == 0) {
        feed_enter(&served->feed);
        finish_window(served, query, &window, reply);
        feed_leave(&served->feed);
    }
    free(window.totals.items);
}

static void answer_heap(struct served *served, const struct http_request *request,
                        enum heap_type default_type, struct http_reply *reply) {
    struct heap_query query = {.default_type = default_type};
    if (!read_query(served, request, &query, reply))
        return;
    if (query.seconds == 0) {
        feed_enter(&served->feed);
        answer_snapshot(served, request, &query, reply);
        feed_leave(&served->feed);
        return;
    }
    if (atomic_fetch_add(&served->open_windows, 1) < MAX_WINDOWS)
        answer_window(served, request, &query, reply);
    else
        http_fail(reply, 429, "%d windows are open already; try again later", MAX_WINDOWS);
    atomic_fetch_sub(&served->open_windows, 1);
}

void route_heap(struct served *served, const struct http_request *request,
                struct http_reply *reply) {
    answer_heap(served, request, HEAP_INUSE_SPACE, reply);
}

void route_allocs(struct served *served, const struct http_request *request,
                  struct http_reply *reply) {
    answer_heap(served, request, HEAP_ALLOC_SPACE, reply);
}

static int by_address(const void *left, const void *right) {
    uint64_t a = ((const struct profile_location *)left)->address;
    uint64_t b = ((const struct profile_location *)right)->address;
    return (a > b) - (a < b);
}

// It knows the addresses that are in the profile, which are all that pprof asks about.
// Sorting them spoils the profile's stacks.
static void print_symbols(struct profile *profile, const char *addresses, FILE *out) {
    struct profile_location *locations = profile->locations.items;
    if (!profile->locations.count)
        return;
    qsort(locations, profile->locations.count, sizeof *locations, by_address);
    for (char *end; *(addresses += strspn(addresses, "+ \r\n")); addresses = end) {
        struct profile_location wanted = {.address = strtoull(addresses, &end, 0)};
        end += strcspn(end, "+ \r\n");
        const struct profile_location *found =
            bsearch(&wanted, locations, profile->locations.count, sizeof wanted, by_address);
        if (!wanted.address || !found || !found->lines.count)
            continue;
        uint32_t function =
            profile->lines.items[found->lines.first + found->lines.count - 1].function;
        fprintf(out, "%#" PRIx64 " ", wanted.address);
        print_text(out, profile_string(profile, profile->functions.items[function].name));
        fputc('\n', out);
    }
}

void route_symbol(struct served *served, const struct http_request *request,
                  struct http_reply *reply) {
    const char *addresses = request->is_post ? request->body : http_bare_query(request);
    struct followed *member;
    feed_enter(&served->feed);
    struct profile *profile = read_requested(served, request, &member, reply);
    FILE *out = profile ? reply_open(reply, TYPE_TEXT) : NULL;
    if (out) {
        fputs("num_symbols: 1\n", out);
        print_symbols(profile, addresses ? addresses : "", out);
        reply_close(reply, out);
    }
    profile_free(profile);
    feed_leave(&served->feed);
}

void route_index(struct served *served, const struct http_request *request,
                 struct http_reply *reply) {
    (void)request;
    FILE *out = reply_open(reply, TYPE_HTML);
    if (!out)
        return;
    fputs("<!doctype html>\n<html lang=en>\n<title>/debug/pprof/</title>\n<h1>/debug/pprof/</h1>\n"
          "<ul>\n<li><a href=heap>heap</a>: what is live\n"
          "<li><a href=allocs>allocs</a>: all that has been allocated\n"
          "<li><a href=\"allocs?seconds=30\">allocs?seconds=30</a>: the next 30 seconds\n"
          "<li><a href=../../>the report</a> and <a href=../../metrics>metrics</a>\n</ul>\n<p>",
          out);
    feed_enter(&served->feed);
    feed_scan(&served->feed);
    ARRAY_EACH (member, served->feed.follower.members)
        if (!(*member)->is_retired)
            fprintf(out, "<a href=\"heap?pid=%d\">process %d</a>\n", (*member)->pid,
                    (*member)->pid);
    feed_leave(&served->feed);
    reply_close(reply, out);
}
