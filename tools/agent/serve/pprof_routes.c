// The endpoints of Go's net/http/pprof that concern a heap.
#include "tools/agent/serve/routes.h"
#include "tools/agent/trim.h"
#include "tools/base/memory.h"
#include "tools/base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct heap_query {
    enum heap_type default_type;
    uint64_t seconds; // 0 for a snapshot
    uint64_t rate;    // 0 to leave it alone
    bool is_full;
};

static bool read_query(const struct served *served, const struct http_request *request,
                       struct heap_query *query, struct http_reply *reply) {
    if (!requested_seconds(request, &query->seconds, reply))
        return false;
    const char *rate = http_parameter(request, "rate");
    query->is_full = is_parameter_on(request, "full");
    if (query->seconds && query->is_full)
        http_fail(reply, 400, "seconds and full params are incompatible");
    else if (rate && !served->allows_rate)
        http_fail(reply, 403, "\"rate\" slows the process, so it needs a server with --allow-rate");
    else if (rate && is_from_another_site(request))
        http_fail(reply, 403, "another web site may not change the rate");
    else if (rate && (!query->seconds || !parse_size(rate, &query->rate) || query->rate == 0 ||
                      query->rate > RATE_MAX))
        http_fail(reply, 400,
                  "invalid value for \"rate\" - must be 1 byte or more, with \"seconds\"");
    return reply->status == 0;
}

static void attach(struct http_reply *reply, const struct heap_query *query, struct encoded file) {
    static const char *const names[2][2] = {
        {"attachment; filename=\"allocs\"", "attachment; filename=\"allocs-delta\""},
        {"attachment; filename=\"heap\"", "attachment; filename=\"heap-delta\""}};
    *reply = (struct http_reply){
        .status = 200,
        .type = "application/octet-stream",
        .body = file.bytes,
        .size = file.size,
        .attachment = names[query->default_type == HEAP_INUSE_SPACE][query->seconds > 0]};
}

// Takes the profile over.
static void answer_with_rows(struct profile *profile, const struct heap_query *query,
                             struct http_reply *reply) {
    struct export_form form = {.first_type = HEAP_ALLOC_OBJECTS,
                               .last_type = HEAP_INUSE_SPACE,
                               .default_type = query->default_type,
                               .time_ns = profile->time_ns,
                               .duration_ns = query->seconds ? profile->duration_ns : 0};
    struct sites sites;
    struct encoded file = {0};
    sites_gather(&sites, profile);
    // Where not all rows fit, labels give way before stacks do.
    struct profile_limits limits = {
        .samples = STORE_MAX_SAMPLES,
        .unpacked_bytes = STORE_MAX_BYTES,
        .label_sets = sites.rows.count > STORE_MAX_SAMPLES ? STORE_MAX_LABEL_SETS : SIZE_MAX,
        .keeps_allocating_rows = has_cumulative_totals(profile),
    };
    export_trimmed(&sites, &form, &limits, &file);
    attach(reply, query, file);
    sites_end(&sites);
}

static void answer_snapshot(struct served *served, const struct http_request *request,
                            const struct heap_query *query, struct http_reply *reply) {
    struct profile *profile =
        read_requested(served, request, query->is_full ? FOR_REPORT : FOR_SCRAPER, reply);
    if (!profile)
        return;
    if (is_heap_profile(profile) && !has_heap_type(profile, query->default_type)) {
        http_fail(reply, 404, "the profile has no %s", KINDS[query->default_type].name);
    } else if (query->is_full || !is_heap_profile(profile)) {
        profile->default_type = profile_intern(profile, KINDS[query->default_type].name);
        attach(reply, query, encode_profile(profile));
    } else {
        answer_with_rows(profile, query, reply);
        return;
    }
    profile_free(profile);
}

static void answer_window(struct served *served, const struct http_request *request,
                          const struct heap_query *query, struct http_reply *reply) {
    struct profile *changes = watch_window(served, request, query->seconds, query->rate, reply);
    if (!changes)
        return;
    feed_enter(&served->feed);
    answer_with_rows(changes, query, reply);
    feed_leave(&served->feed);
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
    if (!admit_window(served, reply))
        return;
    answer_window(served, request, &query, reply);
    dismiss_window(served);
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
    feed_enter(&served->feed);
    struct profile *profile = read_requested(served, request, FOR_SCRAPER, reply);
    FILE *out = profile ? reply_open(reply, TYPE_TEXT) : NULL;
    if (out) {
        fputs("num_symbols: 1\n", out);
        print_symbols(profile, addresses ? addresses : "", out);
        close_memory_stream(out);
    }
    profile_free(profile);
    feed_leave(&served->feed);
}

void route_index(struct served *served, const struct http_request *request,
                 struct http_reply *reply) {
    (void)request;
    FILE *out = reply_open(reply, TYPE_HTML);
    fputs("<!doctype html>\n<html lang=en>\n<title>/debug/pprof/</title>\n<h1>/debug/pprof/</h1>\n"
          "<ul>\n<li><a href=heap>heap</a>: what is live\n"
          "<li><a href=allocs>allocs</a>: all that has been allocated\n"
          "<li><a href=\"allocs?seconds=30\">allocs?seconds=30</a>: the next 30 seconds\n",
          out);
    print_time_links(served, out);
    fputs("<li><a href=../../>the report</a> and <a href=../../metrics>metrics</a>\n</ul>\n<p>",
          out);
    feed_enter(&served->feed);
    feed_scan(&served->feed);
    ARRAY_EACH (member, served->feed.follower.members)
        if (!(*member)->is_retired)
            fprintf(out, "<a href=\"heap?pid=%d\">process %d</a>\n", (*member)->pid,
                    (*member)->pid);
    feed_leave(&served->feed);
    close_memory_stream(out);
}
