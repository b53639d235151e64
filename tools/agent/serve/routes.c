#include "tools/agent/serve/routes.h"

#include "tools/agent/schedule.h"
#include "tools/base/memory.h"
#include "tools/proc/pid.h"
#include "tools/render/page/page.h"
#include "tools/source/series.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define MAX_WINDOWS 8
#define MAX_WINDOW_SECONDS 3600
// While somebody has the page open, snapshots come at least this often.
#define PAGE_REFRESH_NS (10 * NS_PER_SECOND)

bool requested_pid(const struct http_request *request, pid_t *pid, struct http_reply *reply) {
    const char *text = http_parameter(request, "pid");
    *pid = 0;
    if (!text || parse_pid(text, pid))
        return true;
    http_fail(reply, 400, "invalid value for \"pid\" - must be a positive integer");
    return false;
}

// Any web page can make a browser ask for this, though it cannot read the answer.
bool is_from_another_site(const struct http_request *request) {
    const char *site = http_header(request, "Sec-Fetch-Site");
    return site && strcmp(site, "none") != 0 && strcmp(site, "same-origin") != 0;
}

bool is_parameter_on(const struct http_request *request, const char *name) {
    const char *value = http_parameter(request, name);
    return value && strcmp(value, "0") != 0;
}

bool requested_seconds(const struct http_request *request, uint64_t *seconds,
                       struct http_reply *reply) {
    const char *text = http_parameter(request, "seconds");
    if (text && (!parse_count(text, seconds) || *seconds == 0))
        http_fail(reply, 400, "invalid value for \"seconds\" - must be a positive integer");
    else if (text && *seconds > MAX_WINDOW_SECONDS)
        http_fail(reply, 400, "invalid value for \"seconds\" - at most %d", MAX_WINDOW_SECONDS);
    else if (is_parameter_on(request, "debug"))
        http_fail(reply, 400, "there is no text form; see the page at /, or use `heaptally top`");
    return reply->status == 0;
}

bool admit_window(struct served *served, struct http_reply *reply) {
    if (atomic_fetch_add(&served->open_windows, 1) < MAX_WINDOWS)
        return true;
    dismiss_window(served);
    http_fail(reply, 429, "%d windows are open already; try again later", MAX_WINDOWS);
    return false;
}

void dismiss_window(struct served *served) {
    atomic_fetch_sub(&served->open_windows, 1);
}

struct profile *read_requested(struct served *served, const struct http_request *request,
                               enum reading_use use, struct http_reply *reply) {
    pid_t pid;
    if (!requested_pid(request, &pid, reply))
        return NULL;
    struct failure failure;
    struct profile *profile = feed_read(&served->feed, pid, use, &failure);
    if (!profile)
        http_fail(reply, failure.cause != CAUSE_GONE ? 500 : pid ? 404 : 503, "%s", failure.text);
    return profile;
}

FILE *reply_open(struct http_reply *reply, const char *type) {
    *reply = (struct http_reply){.status = 200, .type = type};
    return open_memstream((char **)&reply->body, &reply->size);
}

static enum page_source source_of(const struct feed *feed) {
    if (feed->history.moments.items[feed->history.moments.count - 1].name)
        return PAGE_OF_FILES;
    return feed_is_running(feed) ? PAGE_OF_RUNNING_PROCESS : PAGE_OF_ENDED_PROCESS;
}

static void render(const struct feed *feed, struct page_live live, struct http_reply *reply) {
    const struct page_history *history = &feed->history;
    struct caveats hints = {0};
    moment_list order = {0};
    ARRAY_EACH (kept, history->moments)
        APPEND(order)->facts = dump_facts_of(kept->profile);
    char *ending_note = moments_arrange(&order);
    struct page_request request = {.live = &live, .ending_note = ending_note};
    struct page_builder *builder = page_builder_new(&request);
    struct page page;
    struct failure failure;
    bool is_made = true;
    ARRAY_EACH (moment, order) {
        const struct kept_moment *kept = &history->moments.items[moment->place];
        struct page_dump dump = {kept->profile, kept->name, moment->is_left_out, moment->is_latest,
                                 .is_round = feed->is_service};
        is_made = is_made && page_add(builder, &dump, &failure);
        if (moment->is_latest)
            symbolize_add_hints(kept->profile, &hints);
    }
    is_made = is_made && page_finish(builder, &hints, &page, &failure);
    caveats_end(&hints);
    page_builder_free(builder);
    free(ending_note);
    moments_end(&order);
    if (!is_made) {
        http_fail(reply, 500, "%s", failure.text);
        return;
    }
    reply->status = 200;
    reply->type = TYPE_HTML;
    reply->body = page.html;
    reply->size = page.size;
}

static void route_page(struct served *served, const struct http_request *request,
                       struct http_reply *reply) {
    struct feed *feed = &served->feed;
    uint64_t refresh_ns = earlier_of(served->interval_ns, PAGE_REFRESH_NS);
    const char *known = http_header(request, "If-None-Match");
    struct failure failure;
    feed_enter(feed);
    // The page names the moments that its reader has chosen.
    const char *chosen[] = {http_parameter(request, "dump"), http_parameter(request, "base")};
    for (size_t i = 0; i < COUNT_OF(chosen); i++)
        if (chosen[i] && *chosen[i])
            history_pin(&feed->history, chosen[i]);
    if (feed_update_history(feed, refresh_ns / 2, &failure)) {
        const struct followed *running = feed_choose(feed, 0, PROCESS_RUNNING);
        struct page_live live = {
            .refresh_seconds = (refresh_ns + NS_PER_SECOND - 1) / NS_PER_SECOND,
            .server = served->instance,
            .source = source_of(feed),
            .pid = running ? running->pid : 0,
            .allows_scan = served->allows_rate,
        };
        snprintf(reply->etag, sizeof reply->etag, "\"%" PRIx64 "-%d\"",
                 served->instance + feed->history.edition, (int)live.source);
        if (known && strcmp(known, reply->etag) == 0)
            reply->status = 304;
        else
            render(feed, live, reply);
    } else {
        struct page page;
        page_for_waiting(failure.text, &page);
        *reply = (struct http_reply){
            .status = 503, .type = TYPE_HTML, .body = page.html, .size = page.size};
    }
    feed_leave(feed);
}

static void route_to_index(struct served *served, const struct http_request *request,
                           struct http_reply *reply) {
    (void)served, (void)request;
    *reply = (struct http_reply){.status = 301, .location = "pprof/"};
}

void route_request(void *served, const struct http_request *request, struct http_reply *reply) {
    static const struct {
        const char *path;
        route *answer;
    } routes[] = {
        {"/", route_page},
        {"/metrics", route_metrics},
        {"/scan", route_scan},
        {"/debug/pprof", route_to_index},
        {"/debug/pprof/", route_index},
        {"/debug/pprof/heap", route_heap},
        {"/debug/pprof/allocs", route_allocs},
        {"/debug/pprof/symbol", route_symbol},
    };
    route *answer = is_time_path(request->path) ? route_time : NULL;
    for (size_t i = 0; i < COUNT_OF(routes); i++)
        if (strcmp(request->path, routes[i].path) == 0)
            answer = routes[i].answer;
    if (!answer)
        http_fail(reply, 404, "Unknown profile; /debug/pprof/ lists those that there are");
    else if (request->is_post && answer != route_symbol && answer != route_scan)
        http_fail(reply, 405, "use GET");
    else
        answer(served, request, reply);
}
