#include "tools/agent/push/outbox.h"

#include "tools/agent/schedule.h"
#include "tools/base/memory.h"
#include "tools/base/message.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_WAITING_REQUESTS 256
#define MAX_WAITING_BYTES (8 * MIB)
// Packed. Unpacked, much more would pass what a store takes in one burst.
#define MAX_POSTED_BYTES (256 * KIB)
// One profile that a server chokes on must not hold up the rest for long.
#define MAX_DEFERRALS 10

struct waiting_request {
    struct encoded body;
    uint64_t expiry_ns;
    unsigned deferrals; // how often the server has asked for another try
    bool is_posted, is_posted_alone;
    bool *may_have_arrived;
    char subject[320];
};

void outbox_start(struct outbox *outbox, struct store_client *client, struct retry_rules rules) {
    *outbox = (struct outbox){
        .client = client, .rules = rules, .window = 1, .delay_ns = rules.first_delay_ns};
}

bool outbox_is_full(const struct outbox *outbox) {
    return outbox->requests.count >= MAX_WAITING_REQUESTS || outbox->bytes >= MAX_WAITING_BYTES;
}

void outbox_add(struct outbox *outbox, struct encoded body, const char *subject,
                bool *may_have_arrived) {
    struct waiting_request *request = malloc(sizeof *request);
    *request = (struct waiting_request){.body = body, .expiry_ns = steady_ns() + OLDEST_PROFILE_NS};
    request->may_have_arrived = may_have_arrived;
    snprintf(request->subject, sizeof request->subject, "%s", subject);
    *APPEND(outbox->requests) = request;
    outbox->bytes += body.size;
}

static void free_request(struct outbox *outbox, struct waiting_request *request) {
    outbox->bytes -= request->body.size;
    free(request->body.bytes);
    free(request);
}

static void remove_request(struct outbox *outbox, struct waiting_request *request) {
    size_t kept = 0;
    ARRAY_EACH (each, outbox->requests)
        if (*each != request)
            outbox->requests.items[kept++] = *each;
    outbox->requests.count = kept;
    free_request(outbox, request);
}

static void lose(struct outbox *outbox, struct waiting_request *request, const char *verb,
                 const char *reason) {
    say("%s the profile of %s: %s", verb, request->subject, reason);
    outbox->lost++;
    remove_request(outbox, request);
}

// Jitter keeps a fleet from coming back all at once.
static uint64_t back_off(struct outbox *outbox, uint64_t asked_ns) {
    uint64_t longest_ns = outbox->rules.longest_delay_ns;
    uint64_t wait_ns = asked_ns ? earlier_of(asked_ns, OLDEST_PROFILE_NS)
                                : random_between(outbox->delay_ns / 2, outbox->delay_ns);
    outbox->delay_ns = earlier_of((uint64_t)(outbox->delay_ns * outbox->rules.growth), longest_ns);
    outbox->next_try_ns = steady_ns() + wait_ns;
    return wait_ns;
}

static void take_success(struct outbox *outbox, struct waiting_request *request) {
    // One that was on its way before another failed does not show that the trouble is over.
    bool has_recovered = outbox->next_try_ns && request->is_posted_alone;
    if (!outbox->accepted++ || has_recovered)
        say("%s took the profile of %s", store_client_url(outbox->client), request->subject);
    if (has_recovered) {
        outbox->delay_ns = outbox->rules.first_delay_ns;
        outbox->next_try_ns = 0;
    }
    outbox->window += !outbox->next_try_ns && outbox->window < outbox->rules.most_at_once;
    remove_request(outbox, request);
}

// Requests that fail together count as one failure, and each then gets its tries by itself.
static void take_failure(struct outbox *outbox, struct waiting_request *request,
                         const struct post_result *result) {
    bool is_news = request->is_posted_alone || !outbox->next_try_ns;
    uint64_t wait_ns = is_news ? back_off(outbox, result->retry_after_ns) : 0;
    outbox->window = 1;
    request->deferrals += is_news && result->outcome == POST_DEFERRED;
    if (result->outcome == POST_UNANSWERED && !outbox->rules.resends_unanswered)
        lose(outbox, request, "no answer came, so a second try might count twice; gave up on",
             result->reason);
    else if (request->deferrals == MAX_DEFERRALS)
        lose(outbox, request, "gave up on", result->reason);
    else if (is_news)
        say("cannot push (%s); the next try is due in %.1f s", result->reason,
            (double)wait_ns / NS_PER_SECOND);
}

static void take_result(struct outbox *outbox, const struct post_result *result) {
    struct waiting_request *request = result->tag;
    request->is_posted = false;
    outbox->posted_count--;
    outbox->posted_bytes -= request->body.size;
    if (request->may_have_arrived &&
        (result->outcome == POST_ACCEPTED || result->outcome == POST_UNANSWERED))
        *request->may_have_arrived = true;
    if (result->outcome == POST_ACCEPTED)
        take_success(outbox, request);
    else if (result->outcome == POST_REJECTED)
        lose(outbox, request, "the server rejected", result->reason);
    else
        take_failure(outbox, request, result);
}

// One process's profiles must arrive in order.
static bool must_wait(const struct outbox *outbox, const struct waiting_request *request) {
    for (struct waiting_request **earlier = outbox->requests.items; *earlier != request; earlier++)
        if (strcmp((*earlier)->subject, request->subject) == 0)
            return true;
    return outbox->posted_count >= outbox->window ||
           (outbox->posted_count && outbox->posted_bytes + request->body.size > MAX_POSTED_BYTES);
}

static void post_next(struct outbox *outbox) {
    ARRAY_EACH (each, outbox->requests) {
        struct waiting_request *request = *each;
        if (request->is_posted)
            continue;
        if (must_wait(outbox, request))
            return;
        request->is_posted = true;
        request->is_posted_alone = outbox->window == 1;
        outbox->posted_count++;
        outbox->posted_bytes += request->body.size;
        store_client_post(outbox->client, &request->body, request);
    }
}

void outbox_work(struct outbox *outbox, uint64_t deadline_ns, struct pollfd *others,
                 size_t other_count) {
    while (!outbox->posted_count && outbox->requests.count &&
           outbox->requests.items[0]->expiry_ns < steady_ns())
        lose(outbox, outbox->requests.items[0], "gave up on", "it has waited for an hour");
    if (outbox->next_try_ns <= steady_ns())
        post_next(outbox);
    else if (outbox->requests.count)
        deadline_ns = earlier_of(deadline_ns, outbox->next_try_ns);
    store_client_wait(outbox->client, deadline_ns, others, other_count);
    for (struct post_result result; store_client_result(outbox->client, &result);)
        take_result(outbox, &result);
}

void outbox_flush(struct outbox *outbox, uint64_t patience_ns) {
    // The command is about to end, so it cuts a long back-off short and tries once more now.
    outbox->next_try_ns = earlier_of(outbox->next_try_ns, steady_ns());
    uint64_t deadline_ns = steady_ns() + patience_ns, accepted = outbox->accepted;
    while (outbox->requests.count) {
        if (!outbox->posted_count &&
            (outbox->next_try_ns > deadline_ns || steady_ns() > deadline_ns))
            break;
        outbox_work(outbox, UINT64_MAX, NULL, 0);
        if (outbox->accepted > accepted)
            deadline_ns = steady_ns() + patience_ns;
        accepted = outbox->accepted;
    }
    if (outbox->requests.count)
        say("gave up on %zu profile%s that the server has not taken", outbox->requests.count,
            outbox->requests.count == 1 ? "" : "s");
    outbox->lost += outbox->requests.count;
    ARRAY_EACH (request, outbox->requests)
        free_request(outbox, *request);
    free(outbox->requests.items);
    memset(&outbox->requests, 0, sizeof outbox->requests);
}
