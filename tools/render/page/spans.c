#include "tools/render/page/spans.h"

#include "dump/profile/heap_profile.h"
#include "tools/analysis/stats/facts.h"
#include "tools/analysis/stats/members.h"
#include "tools/base/key_table.h"
#include "tools/base/memory.h"

#include <stdlib.h>

typedef int portion_order(const void *left, const void *right);

static int by_allocation(const void *left, const void *right) {
    const struct portion *a = left, *b = right;
    if (a->born != b->born)
        return a->born < b->born ? -1 : 1;
    return (a->amount > b->amount) - (a->amount < b->amount);
}

static int by_allocation_and_site(const void *left, const void *right) {
    const struct portion *a = left, *b = right;
    return by_allocation(a, b) ?: (a->site > b->site) - (a->site < b->site);
}

static int by_pid(const void *left, const void *right) {
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

static bool lacks_process(const u32_column *pids, uint32_t pid) {
    return pid && pids->count && !bsearch(&pid, pids->items, pids->count, sizeof pid, by_pid);
}

// In the order of LABEL_MEMBER.
static u32_column pids_of(const struct profile *profile) {
    u32_column pids = {0};
    struct member member;
    for (size_t position = 0; member_next(profile, &position, &member);)
        *APPEND(pids) = (uint32_t)member.pid;
    return pids;
}

static portion_list portions_of(const struct measure *measure, const uint32_t *sites,
                                const u32_column *pids, uint32_t dump) {
    const struct profile *profile = measure->profile;
    portion_list portions = {0};
    profile_text born_key = profile_find_string(profile, LABEL_BORN),
                 member_key = profile_find_string(profile, LABEL_MEMBER),
                 inherited_key = profile_find_string(profile, LABEL_INHERITED);
    // A service's clock starts with its oldest process, which may end before the others.
    uint64_t zero_ns = pids->count ? count_fact(profile, FACT_STARTED, 0) : 0;
    for (size_t sample = 0; sample < profile->samples.count; sample++) {
        struct estimate estimate = estimate_of(measure, sample);
        if (estimate.amount == 0)
            continue;
        const struct profile_label *born = profile_find_label(profile, sample, born_key),
                                   *member = profile_find_label(profile, sample, member_key);
        bool is_its_own = member && (uint64_t)member->number < pids->count &&
                          !profile_find_label(profile, sample, inherited_key);
        *APPEND(portions) = (struct portion){
            .site = sites[sample],
            .first_dump = dump,
            .pid = is_its_own ? pids->items[member->number] : 0,
            .marks = born ? SPAN_HAS_BIRTHS : 0,
            .born = born ? (int64_t)(zero_ns + born->number) : 0,
            .amount = estimate.amount,
            .noise = estimate.amount > 0 ? estimate.gains : estimate.losses,
        };
    }
    SORT(portions, by_allocation_and_site);
    return portions;
}

// The portions that end with one dump. Those that are alike in all but their amounts share a span.
struct closing {
    struct spans *spans;
    struct key_table kinds;
    size_t first_span;
};

static struct closing closing_of(struct spans *spans) {
    return (struct closing){spans, .first_span = spans->site.count};
}

// Returns the number of its span.
static uint32_t close_portion(struct closing *closing, const struct portion *portion) {
    struct spans *spans = closing->spans;
    const uint32_t kind[] = {portion->site, portion->first_dump, portion->previous,
                             portion->pid,  portion->marks,      portion->amount > 0};
    size_t at = closing->first_span + key_table_add(&closing->kinds, kind, sizeof kind);
    if (at == spans->site.count) {
        *APPEND(spans->site) = portion->site;
        *APPEND(spans->first) = portion->first_dump;
        *APPEND(spans->last) = spans->dump_count - 1;
        *APPEND(spans->previous) = portion->previous;
        *APPEND(spans->pid) = portion->pid;
        *APPEND(spans->marks) = portion->marks;
        APPEND(spans->amount);
        ARRAY_EXTEND(spans->noise, 3);
    }
    spans->amount.items[at] += (double)portion->amount;
    spans->noise.items[3 * at] += (float)portion->noise.variance;
    spans->noise.items[3 * at + 1] += (float)portion->noise.weighted_step;
    spans->noise.items[3 * at + 2] += (float)portion->noise.weighted_size;
    return at;
}

// The next of `now`, from `*at` on, that is equal to `earlier` and has no match yet; or NULL.
static struct portion *next_equal(const portion_list *now, size_t *at,
                                  const struct portion *earlier, portion_order *order) {
    while (*at < now->count && (now->items[*at].is_matched || order(&now->items[*at], earlier) < 0))
        ++*at;
    return *at < now->count && order(&now->items[*at], earlier) == 0 ? &now->items[*at] : NULL;
}

// Two runs' picks that are equal by chance each have their own noise, which must not cancel.
static bool can_go_on(const struct portion *earlier, const struct portion *later, bool is_paired) {
    return earlier->noise.variance == later->noise.variance && earlier->pid == later->pid &&
           (is_paired || !(earlier->marks & SPAN_HAS_BIRTHS) || earlier->noise.variance == 0);
}

static void keep_open(portion_list *open, portion_list *now, bool is_paired) {
    size_t at = 0;
    ARRAY_EACH (earlier, *open) {
        struct portion *later = next_equal(now, &at, earlier, by_allocation_and_site);
        earlier->is_matched = later && can_go_on(earlier, later, is_paired);
        if (!earlier->is_matched)
            continue;
        later->is_matched = true;
        later->first_dump = earlier->first_dump;
        later->previous = earlier->previous;
        later->marks = earlier->marks;
    }
}

// An allocation moves to another site when a scan labels it, or when a child is left holding it.
static void close_the_rest(struct spans *spans, portion_list *now, const u32_column *pids,
                           enum succession succession) {
    struct closing closing = closing_of(spans);
    size_t at = 0;
    ARRAY_EACH (earlier, spans->open) {
        if (earlier->is_matched)
            continue;
        struct portion *moved = succession != FOLLOWS_NOTHING && earlier->born
                                    ? next_equal(now, &at, earlier, by_allocation)
                                    : NULL;
        if (!moved && succession == FOLLOWS_IN_SERVICE && lacks_process(pids, earlier->pid))
            earlier->marks |= SPAN_LEFT_WITH_PROCESS;
        uint32_t span = close_portion(&closing, earlier);
        if (moved) {
            moved->is_matched = true;
            moved->previous = span + 1;
        }
    }
    key_table_end(&closing.kinds);
}

void spans_add_dump(struct spans *spans, const struct measure *measure, const uint32_t *sites,
                    enum succession succession) {
    u32_column pids = pids_of(measure->profile);
    portion_list now = portions_of(measure, sites, &pids, spans->dump_count);
    SORT(pids, by_pid);
    keep_open(&spans->open, &now, succession != FOLLOWS_NOTHING);
    close_the_rest(spans, &now, &pids, succession);
    ARRAY_EACH (portion, now)
        if (succession == FOLLOWS_IN_SERVICE && lacks_process(&spans->pids, portion->pid))
            portion->marks |= SPAN_CAME_WITH_PROCESS;
    free(spans->open.items);
    free(spans->pids.items);
    spans->open = now;
    spans->pids = pids;
    spans->dump_count++;
}

json_t *spans_pack(struct spans *spans, struct payload *payload) {
    struct closing closing = closing_of(spans);
    ARRAY_EACH (portion, spans->open)
        close_portion(&closing, portion);
    key_table_end(&closing.kinds);
    json_t *packed = json_object();
    json_object_set_new(packed, "site", payload_add_u32(payload, &spans->site));
    json_object_set_new(packed, "first", payload_add_u32(payload, &spans->first));
    json_object_set_new(packed, "last", payload_add_u32(payload, &spans->last));
    json_object_set_new(packed, "previous", payload_add_u32(payload, &spans->previous));
    json_object_set_new(packed, "pid", payload_add_u32(payload, &spans->pid));
    json_object_set_new(packed, "marks", payload_add_u32(payload, &spans->marks));
    json_object_set_new(packed, "amount", payload_add_f64(payload, &spans->amount));
    json_object_set_new(packed, "noise", payload_add_f32(payload, &spans->noise));
    return packed;
}

void spans_end(struct spans *spans) {
    free(spans->open.items);
    free(spans->pids.items);
    free(spans->site.items);
    free(spans->first.items);
    free(spans->last.items);
    free(spans->previous.items);
    free(spans->pid.items);
    free(spans->marks.items);
    free(spans->amount.items);
    free(spans->noise.items);
}
