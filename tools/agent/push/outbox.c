#include "tools/agent/push/outbox.h"

#include "tools/agent/schedule.h"
#include "tools/base/message.h"

#include <stdio.h>
#include <stdlib.h>

#define MAX_WAITING_REQUESTS 256
#define MAX_WAITING_BYTES (8 * MIB)
// One profile that a server chokes on must not hold up the rest for long.
#define MAX_DEFERRALS 10

struct waiting_request {
    STAILQ_ENTRY(waiting_request) link;
    struct encoded body;
    uint64_t expiry_ns;
    unsigned deferrals; // how often the server has asked for another try
    char subject[320];
};

void outbox_start(struct outbox *outbox, struct store_client *client, struct retry_rules rules) {
    *outbox = (struct outbox){.client = client, .rules = rules, .delay_ns = rules.first_delay_ns};
    STAILQ_INIT(&outbox->requests);
}

bool outbox_is_full(const struct outbox *outbox) {
    return outbox->count >= MAX_WAITING_REQUESTS || outbox->bytes >= MAX_WAITING_BYTES;
}

void outbox_add(struct outbox *outbox, struct encoded body, const char *subject) {
    struct waiting_request *request = malloc(sizeof *request);
    *request = (struct waiting_request){.body = body, .expiry_ns = steady_ns() + OLDEST_PROFILE_NS};
    snprintf(request->subject, sizeof request->subject, "%s", subject);
    STAILQ_INSERT_TAIL(&outbox->requests, request, link);
    outbox->count++;
    outbox->bytes += body.size;
}

static void remove_first(struct outbox *outbox) {
    struct waiting_request *request = STAILQ_FIRST(&outbox->requests);
    STAILQ_REMOVE_HEAD(&outbox->requests, link);
    outbox->count--;
    outbox->bytes -= request->body.size;
    free(request->body.bytes);
    free(request);
}

static void lose_first(struct outbox *outbox, const char *verb, const char *reason) {
    say("%s the profile of %s: %s", verb, STAILQ_FIRST(&outbox->requests)->subject, reason);
    outbox->lost++;
    remove_first(outbox);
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

static void take_result(struct outbox *outbox, const struct post_result *result) {
    struct waiting_request *request = STAILQ_FIRST(&outbox->requests);
    outbox->is_posting = false;
    if (result->outcome == POST_ACCEPTED) {
        if (!outbox->accepted++ || outbox->next_try_ns)
            say("%s took the profile of %s", store_client_url(outbox->client), request->subject);
        outbox->delay_ns = outbox->rules.first_delay_ns;
        outbox->next_try_ns = 0;
        remove_first(outbox);
        return;
    }
    if (result->outcome == POST_REJECTED) {
        lose_first(outbox, "the server rejected", result->reason);
        return;
    }
    uint64_t wait_ns = back_off(outbox, result->retry_after_ns);
    outbox->unanswered += result->outcome == POST_UNANSWERED;
    request->deferrals += result->outcome == POST_DEFERRED;
    if (result->outcome == POST_UNANSWERED && !outbox->rules.resends_unanswered)
        lose_first(outbox, "no answer came, so a second try might count twice; gave up on",
                   result->reason);
    else if (request->deferrals == MAX_DEFERRALS)
        lose_first(outbox, "gave up on", result->reason);
    else
        say("cannot push (%s); the next try is due in %.1f s", result->reason,
            (double)wait_ns / NS_PER_SECOND);
}

void outbox_work(struct outbox *outbox, uint64_t deadline_ns, struct pollfd *others,
                 size_t other_count) {
    while (!outbox->is_posting && outbox->count &&
           STAILQ_FIRST(&outbox->requests)->expiry_ns < steady_ns())
        lose_first(outbox, "gave up on", "it has waited for an hour");
    if (!outbox->is_posting && outbox->count) {
        outbox->is_posting = outbox->next_try_ns <= steady_ns();
        if (outbox->is_posting)
            store_client_post(outbox->client, &STAILQ_FIRST(&outbox->requests)->body);
        else
            deadline_ns = earlier_of(deadline_ns, outbox->next_try_ns);
    }
    struct post_result result;
    if (store_client_wait(outbox->client, deadline_ns, others, other_count, &result))
        take_result(outbox, &result);
}

void outbox_flush(struct outbox *outbox, uint64_t patience_ns) {
    // The command is about to end, so it cuts a long back-off short and tries once more now.
    outbox->next_try_ns = earlier_of(outbox->next_try_ns, steady_ns());
    uint64_t deadline_ns = steady_ns() + patience_ns, accepted = outbox->accepted;
    while (outbox->count) {
        if (!outbox->is_posting && (outbox->next_try_ns > deadline_ns || steady_ns() > deadline_ns))
            break;
        outbox_work(outbox, UINT64_MAX, NULL, 0);
        if (outbox->accepted > accepted)
            deadline_ns = steady_ns() + patience_ns;
        accepted = outbox->accepted;
    }
    if (outbox->count)
        say("gave up on %zu profile%s that the server has not taken", outbox->count,
            outbox->count == 1 ? "" : "s");
    outbox->lost += outbox->count;
    while (outbox->count)
        remove_first(outbox);
}
