#include "tools/agent/push/pusher.h"

#include "tools/agent/push/outbox.h"
#include "tools/agent/push/push_state.h"
#include "tools/agent/push/time_turns.h"
#include "tools/agent/schedule.h"
#include "tools/analysis/merge/inheritance.h"
#include "tools/analysis/stats/facts.h"
#include "tools/base/message.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

// How often to look for new processes that no event announces, and how soon again after events.
#define SCAN_PERIOD_NS (5 * NS_PER_SECOND)
#define SCAN_REST_NS (20 * NS_PER_MS)
// The first push comes early, so that a mistake in the settings shows at once.
#define FIRST_PUSH_NS (2 * NS_PER_SECOND)

struct pusher {
    const struct push_settings *settings;
    const struct protocol *protocol;
    struct store_client *client;
    struct outbox outbox;
    struct push_state state;
    struct time_turns turns;
    struct string_table said;       // of recordings, whose troubles come again at every turn
    struct inheritance inheritance; // with --all: what this round has already sent as live
    uint64_t started_ns;            // since 1970
    int64_t brief_run_ns;           // the time given to the latest REPORT_BRIEF_RUN
    bool skips_the_past; // what processes allocated before this agent started is left out
    bool saves_at_end;   // for --once: the state is saved after a push, and not before it
};

// What this agent keeps for a followed process, in its `notes`.
struct push_notes {
    struct pushed pushed;
    bool
        skips_the_past; // its next push has no allocations, since they may have been counted before
    bool is_due;        // it is to be pushed as soon as the outbox has room
    bool may_have_arrived;                  // for --once
    bool is_claimed, was_claimed_elsewhere; // by this agent, or by another; see push_state_claim
};

static const struct protocol *protocol_named(const char *name) {
    const struct protocol *all[] = {&PYROSCOPE_PROTOCOL, &CLOUD_PROFILER_PROTOCOL};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        if (!name || text_is(name, all[i]->name))
            return all[i];
    say("--protocol %s: expected pyroscope or cloud-profiler", name);
    return NULL;
}

struct pusher *pusher_new(const struct push_settings *settings, struct failure *failure) {
    const struct protocol *protocol = protocol_named(settings->protocol);
    if (!protocol || !push_settings_check(settings, failure) || !protocol->check(settings, failure))
        return NULL;
    struct store_client *client = store_client_new(protocol, settings, failure);
    if (!client)
        return NULL;
    struct pusher *pusher = malloc(sizeof *pusher);
    *pusher = (struct pusher){.settings = settings,
                              .protocol = protocol,
                              .client = client,
                              .turns = time_turns_new(settings->kinds, settings->interval_ns),
                              .started_ns = clock_ns(CLOCK_REALTIME),
                              .skips_the_past = settings->from_now};
    struct retry_rules rules = protocol->retries;
    rules.first_delay_ns = earlier_of(rules.first_delay_ns, settings->interval_ns);
    outbox_start(&pusher->outbox, client, rules);
    return pusher;
}

void pusher_free(struct pusher *pusher) {
    if (!pusher)
        return;
    store_client_free(pusher->client);
    push_state_close(&pusher->state);
    inheritance_end(&pusher->inheritance);
    string_table_end(&pusher->said);
    free(pusher);
}

bool pusher_keep_state(struct pusher *pusher, struct failure *failure) {
    const char *folder = pusher->settings->state_folder;
    if (push_state_open(&pusher->state, folder, store_client_identity(pusher->client)))
        return true;
    if (folder)
        return fail(failure, "%s: %s", folder, strerror(errno));
    say("%s: %s. With no record of earlier pushes, allocations count from now; see --state",
        pusher->state.folder, strerror(errno));
    pusher->state = (struct push_state){0};
    pusher->skips_the_past = true;
    return true;
}

// Takes the profile over.
static void gather(const struct pusher *pusher, struct profile *profile, struct sites *sites) {
    if (pusher->protocol->fit_labels)
        pusher->protocol->fit_labels(pusher->settings, profile);
    sites_gather(sites, profile);
}

static void post(struct pusher *pusher, const struct heap_report *report, const char *subject,
                 bool *may_have_arrived) {
    struct request_bodies bodies = {0};
    pusher->protocol->encode(pusher->settings, report, &bodies);
    for (size_t i = 0; i < bodies.count; i++)
        outbox_add(&pusher->outbox, bodies.items[i], subject, may_have_arrived);
}

static void lose(struct pusher *pusher, const char *subject, const char *reason) {
    say("cannot push the profile of %s: %s", subject, reason);
    pusher->outbox.lost++;
}

static struct push_notes *notes_of(struct pusher *pusher, struct followed *member) {
    if (!member->notes && !member->is_retired)
        member->notes = calloc(1, sizeof(struct push_notes));
    struct push_notes *notes = member->notes;
    if (!notes || notes->is_claimed)
        return notes;
    if (!(notes->is_claimed = push_state_claim(&pusher->state, member->run))) {
        if (!notes->was_claimed_elsewhere)
            say("another heaptally pushes %s to this store, so this one leaves it alone meanwhile",
                member->name);
        notes->was_claimed_elsewhere = true;
        return notes;
    }
    enum state_found found = push_state_load(&pusher->state, member->run, &notes->pushed);
    // The other agent removes its record when it has pushed the last of a process.
    bool may_be_counted = notes->was_claimed_elsewhere ||
                          (pusher->skips_the_past && member->began_ns < pusher->started_ns);
    notes->skips_the_past = found == STATE_UNREADABLE || (found == STATE_NONE && may_be_counted);
    return notes;
}

static void retire(struct pusher *pusher, struct followed *member) {
    push_state_release(&pusher->state, member->run);
    struct push_notes *notes = member->notes;
    if (notes)
        free(notes->pushed.totals.items);
    free(notes);
    followed_retire(member);
}

// Leaves in the report what was allocated since the last push, and remembers its totals for the
// next.
static void keep_only_new_allocations(struct heap_report *report, struct push_notes *notes) {
    baseline totals = {0};
    const baseline *before = notes->skips_the_past ? &totals : &notes->pushed.totals;
    sites_remember(&report->sites, &totals);
    sites_subtract_allocated(&report->sites, before);
    free(notes->pushed.totals.items);
    notes->pushed = (struct pushed){totals, report->time_ns, report->kind == REPORT_LAST_HEAP};
    notes->skips_the_past = false;
}

// A store takes two profiles with equal labels in one millisecond for a repeat, and drops one.
static int64_t at_least_a_ms_after(int64_t earlier_ns, int64_t time_ns) {
    int64_t free_ns = earlier_ns + (int64_t)NS_PER_MS;
    return time_ns > free_ns ? time_ns : free_ns;
}

// The time is now, unless the process had ended before this agent saw it. Its ledger then tells
// only when it last took a sample, which may be long ago.
static void set_times(struct heap_report *report, const struct followed *member,
                      const struct push_notes *notes) {
    int64_t since_ns = notes->pushed.time_ns ?: (int64_t)member->began_ns;
    report->time_ns = member->was_seen_running ? (int64_t)clock_ns(CLOCK_REALTIME)
                                               : report->sites.profile->time_ns;
    report->time_ns = at_least_a_ms_after(since_ns, report->time_ns);
    report->duration_ns = notes->skips_the_past ? 1 : report->time_ns - since_ns;
}

static enum report_kind kind_of_report(const struct followed *member, enum process_state state) {
    const struct push_notes *notes = member->notes;
    if (state == PROCESS_KILLED && !followed_may_have_exited(member))
        return REPORT_LAST_HEAP;
    return state == PROCESS_EXITED && !notes->pushed.time_ns ? REPORT_BRIEF_RUN : REPORT_USUAL;
}

static void clear_live(struct sites *sites) {
    ARRAY_EACH (row, sites->rows)
        row->totals.amounts[HEAP_INUSE_OBJECTS] = row->totals.amounts[HEAP_INUSE_SPACE] = 0;
}

static bool is_worth_sending(const struct heap_report *report, const struct followed *member,
                             enum process_state state) {
    if (state == PROCESS_EXITED && sites_total(&report->sites, HEAP_ALLOC_SPACE) == 0)
        return false;
    if (report->time_ns + OLDEST_PROFILE_NS > clock_ns(CLOCK_REALTIME))
        return true;
    say("the last heap of %s is over an hour old, and is not pushed", member->name);
    return false;
}

static void push_member(struct pusher *pusher, struct followed *member, enum process_state state) {
    struct push_notes *notes = member->notes;
    struct failure failure;
    struct profile *profile = followed_profile(member, &failure);
    if (!profile) {
        if (failure.cause != CAUSE_GONE)
            lose(pusher, member->name, failure.text);
        return;
    }
    forget_inherited(profile, FORGET_TOTALS); // the parent's pushes have those
    if (pusher->settings->all && state == PROCESS_RUNNING)
        inheritance_count_once(&pusher->inheritance, profile);
    struct heap_report report = {.kind = kind_of_report(member, state)};
    gather(pusher, profile, &report.sites);
    set_times(&report, member, notes);
    keep_only_new_allocations(&report, notes);
    notes->pushed.is_final |= state == PROCESS_KILLED;
    if (state == PROCESS_EXITED)
        clear_live(&report.sites);
    // The state is saved before the push, so that an agent that dies in between loses one push and
    // does not count it twice.
    if (!pusher->saves_at_end)
        push_state_save(&pusher->state, member->run, &notes->pushed);
    if (is_worth_sending(&report, member, state)) {
        if (report.kind == REPORT_BRIEF_RUN) // these share their labels
            report.time_ns = pusher->brief_run_ns =
                at_least_a_ms_after(pusher->brief_run_ns, report.time_ns);
        post(pusher, &report, member->name, pusher->saves_at_end ? &notes->may_have_arrived : NULL);
    }
    sites_end(&report.sites);
}

// While the outbox is full a process stays due, and its allocations go into a later push.
static void push_those_due(struct pusher *pusher, struct follower *follower) {
    bool has_worked = false, is_round_whole = true;
    ARRAY_EACH (each, follower->members) {
        struct followed *member = *each;
        struct push_notes *notes = member->notes;
        if (!notes || !notes->is_due)
            continue;
        if (outbox_is_full(&pusher->outbox)) {
            is_round_whole = false;
            continue;
        }
        notes->is_due = false;
        enum process_state state = followed_state(member);
        if (notes->is_claimed && !notes->pushed.is_final)
            push_member(pusher, member, state);
        if (notes->is_claimed && state == PROCESS_EXITED && !followed_has_named_file(member))
            push_state_remove(&pusher->state, member->run);
        if (state != PROCESS_RUNNING)
            retire(pusher, member);
        has_worked = true;
    }
    if (is_round_whole)
        inheritance_end(&pusher->inheritance);
    if (has_worked)
        malloc_trim(0);
}

// Looks for new processes, and marks which are to be pushed: all of them, or only those that have
// ended.
static void scan(struct pusher *pusher, struct follower *follower, bool all_are_due) {
    if (all_are_due)
        inheritance_end(&pusher->inheritance);
    follower_scan(follower);
    ARRAY_EACH (member, follower->members) {
        struct push_notes *notes = notes_of(pusher, *member);
        if (notes && (all_are_due || followed_state(*member) != PROCESS_RUNNING))
            notes->is_due = true;
    }
}

// `only` is a pid, or 0 for every process that this agent pushes, with their descendants.
static void begin_turn(struct pusher *pusher, const struct follower *follower, pid_t only) {
    struct record_request request = {.takes_descendants = !only,
                                     .labels_pids = true,
                                     .labels_programs = true,
                                     .is_of_service = true};
    ARRAY_EACH (member, follower->members) {
        const struct push_notes *notes = (*member)->notes;
        if (!(*member)->is_retired && (!notes || notes->is_claimed) &&
            (!only || (*member)->pid == only))
            record_request_add(&request, *member);
    }
    time_turns_begin(&pusher->turns, request);
}

static void say_once(struct pusher *pusher, const char *subject, const char *text) {
    enum { MOST_SAID = 20 }; // a text with a number in it is new each time
    if (string_table_find(&pusher->said, text) != STRING_NONE ||
        string_table_count(&pusher->said) > MOST_SAID)
        return;
    string_table_add(&pusher->said, text);
    say("%s: %s", subject, text);
}

static void finish_turn(struct pusher *pusher, bool hurries) {
    if (!pusher->turns.is_recording)
        return;
    struct profile *profile = time_turns_finish(&pusher->turns, hurries);
    struct heap_report report = {.kind = REPORT_TIME, .time_kind = pusher->turns.request.kind};
    char subject[32];
    snprintf(subject, sizeof subject, "kind %s", RECORD_KIND_NAMES[report.time_kind]);
    if (!profile && pusher->turns.failure.cause != CAUSE_GONE) {
        say_once(pusher, subject, pusher->turns.failure.text);
        pusher->outbox.lost++;
    }
    if (!profile)
        return;
    size_t position = 0; // a store shows none of these
    for (const char *text; (text = profile_next_fact(profile, FACT_WARNING, &position));)
        say_once(pusher, subject, text);
    gather(pusher, profile, &report.sites);
    post(pusher, &report, subject, NULL);
    sites_end(&report.sites);
    malloc_trim(0);
}

static void push_until_stopped(struct pusher *pusher, struct follower *follower, int stop) {
    uint64_t interval_ns = pusher->settings->interval_ns;
    uint64_t first_ns = earlier_of(interval_ns, FIRST_PUSH_NS);
    uint64_t round_ns = steady_ns() + random_between(first_ns / 2, first_ns);
    uint64_t scan_ns = 0, rest_ns = 0;
    for (;;) {
        uint64_t now_ns = steady_ns();
        if (now_ns >= earlier_of(scan_ns, round_ns)) {
            scan(pusher, follower, now_ns >= round_ns);
            if (now_ns >= round_ns && !outbox_is_full(&pusher->outbox))
                begin_turn(pusher, follower, 0);
            if (now_ns >= round_ns)
                round_ns = now_ns + random_between(interval_ns / 4 * 3, interval_ns / 4 * 5);
            scan_ns = now_ns + SCAN_PERIOD_NS;
            rest_ns = steady_ns() + SCAN_REST_NS;
        }
        push_those_due(pusher, follower);
        if (follower_is_done(follower))
            return;
        struct pollfd waits[] = {{.fd = stop},
                                 {.fd = pusher->turns.done},
                                 {.fd = follower->root_has_ended ? -1 : follower->root_exit},
                                 {.fd = follower->folder_events}};
        bool is_resting = scan_ns == rest_ns;
        outbox_work(&pusher->outbox, earlier_of(scan_ns, round_ns), waits,
                    is_resting ? 2 : COUNT_OF(waits));
        if (waits[0].revents)
            return;
        if (waits[1].revents)
            finish_turn(pusher, false);
        if (waits[2].revents || waits[3].revents)
            scan_ns = rest_ns;
    }
}

bool pusher_follow(struct pusher *pusher, struct follower *follower, int stop) {
    struct outbox *outbox = &pusher->outbox;
    push_until_stopped(pusher, follower, stop);
    finish_turn(pusher, true);
    uint64_t lost_before = outbox->accepted ? outbox->lost : 0;
    scan(pusher, follower, true);
    for (bool was_full = true; was_full;) {
        push_those_due(pusher, follower);
        was_full = outbox_is_full(outbox);
        outbox_flush(outbox, pusher->settings->timeout_ns);
    }
    ARRAY_EACH (member, follower->members)
        retire(pusher, *member);
    return outbox->lost == lost_before;
}

static void queue_once(struct pusher *pusher, struct followed *member, bool was_named) {
    struct outbox *outbox = &pusher->outbox;
    struct push_notes *notes = notes_of(pusher, member);
    if (!notes || !notes->is_claimed) {
        outbox->lost++;
        return;
    }
    if (notes->pushed.is_final && !was_named)
        return;
    uint64_t before = outbox->requests.count + outbox->lost;
    push_member(pusher, member, followed_state(member));
    if (was_named && outbox->requests.count + outbox->lost == before)
        lose(pusher, member->name, "there is none to send");
}

// What surely never arrived is left unrecorded, so that the next call sends it.
static void finish_once(struct pusher *pusher, struct followed *member) {
    const struct push_notes *notes = member->notes;
    if (notes && notes->may_have_arrived)
        push_state_save(&pusher->state, member->run, &notes->pushed);
    retire(pusher, member);
}

bool pusher_send_once(struct pusher *pusher, struct follower *follower, pid_t only) {
    pusher->saves_at_end = true;
    for (int kind = 0; kind < RECORD_KIND_COUNT; kind++) {
        if (pusher->settings->kinds.has[kind])
            begin_turn(pusher, follower, only);
        finish_turn(pusher, false);
        outbox_flush(&pusher->outbox, pusher->settings->timeout_ns);
    }
    struct outbox *outbox = &pusher->outbox;
    struct followed **members = follower->members.items;
    for (size_t next = 0, finished = 0; next < follower->members.count;) {
        for (; next < follower->members.count &&
               outbox->requests.count < outbox->rules.most_at_once && !outbox_is_full(outbox);
             next++)
            if (!only || members[next]->pid == only)
                queue_once(pusher, members[next], only || follower->target.file);
        outbox_flush(outbox, pusher->settings->timeout_ns);
        while (finished < next)
            finish_once(pusher, members[finished++]);
    }
    return pusher->outbox.lost == 0;
}

static bool has_negative_values(const struct sites *sites) {
    ARRAY_EACH (row, sites->rows)
        for (int type = 0; type < HEAP_TYPE_COUNT; type++)
            if (row->totals.amounts[type] < 0)
                return true;
    return false;
}

bool pusher_send_file(struct pusher *pusher, struct profile *profile, const char *name) {
    struct heap_report report = {.time_ns = profile->time_ns ?: (int64_t)clock_ns(CLOCK_REALTIME),
                                 .duration_ns = profile->duration_ns};
    if (report.duration_ns <= 0)
        report.duration_ns = count_fact(profile, FACT_UPTIME, 0);
    gather(pusher, profile, &report.sites);
    if (!is_heap_profile(profile))
        lose(pusher, name, "it is not a heap profile");
    else if (has_negative_values(&report.sites))
        lose(pusher, name, "it is a difference, and stores take no negative values");
    else
        post(pusher, &report, name, NULL);
    sites_end(&report.sites);
    outbox_flush(&pusher->outbox, pusher->settings->timeout_ns);
    return pusher->outbox.lost == 0;
}
