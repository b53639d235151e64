#include "tools/render/page/judgement.h"

#include "dump/profile/heap_profile.h"
#include "tools/analysis/leaks/leaks.h"
#include "tools/analysis/stats/comparison.h"
#include "tools/analysis/stats/holdings.h"
#include "tools/base/memory.h"
#include "tools/render/json.h"
#include "tools/render/page/findings.h"

// A page may have a thousand runs. Only the one that it opens on has more verdicts than this.
#define MOST_ROWS_OF_OTHER_RUNS 50

// The heap is judged, and the first of the others that the run has. What is resident matters more
// than what is reserved, but ledger files and cores cannot tell it.
static const char *const JUDGED_TYPES[] = {NULL, TYPE_MAPPED_RESIDENT, TYPE_MAPPED_SPACE};

struct judgement {
    const struct page_request *request;
    const struct naming *naming;
    struct leak_study *studies[COUNT_OF(JUDGED_TYPES)];
    struct why_study *why;
    struct profile *latest;  // of the moments, or else of all
    struct profile *scanned; // the latest that was, or NULL
    uint64_t pairing;
    bool has_moment, has_default;
};

struct judgement *judgement_new(const struct page_request *request, const struct naming *naming) {
    struct judgement *judgement = malloc(sizeof *judgement);
    *judgement = (struct judgement){.request = request, .naming = naming, .why = why_study_new()};
    for (size_t i = 0; i < COUNT_OF(JUDGED_TYPES); i++) {
        judgement->studies[i] = leak_study_new();
        leak_study_choose_type(judgement->studies[i], JUDGED_TYPES[i]);
    }
    return judgement;
}

static bool is_moment(const struct profile *profile) {
    return !profile_fact(profile, FACT_PEAK) &&
           !(profile->duration_ns && profile_fact(profile, FACT_RUN));
}

bool judgement_is_over(const struct judgement *judgement, const struct profile *profile) {
    return judgement->has_moment && is_moment(profile) &&
           pairing_key(profile) != judgement->pairing;
}

static void let_go(const struct judgement *judgement, struct profile *profile) {
    if (judgement->request->gives_profiles && profile != judgement->latest &&
        profile != judgement->scanned)
        profile_free(profile);
}

static void let_go_of_both(const struct judgement *judgement, struct profile *a,
                           struct profile *b) {
    if (a != b)
        let_go(judgement, a);
    let_go(judgement, b);
}

void judgement_add(struct judgement *judgement, const struct page_dump *dump, struct namer *namer) {
    struct profile *profile = dump->profile, *earlier = judgement->latest,
                   *earlier_scan = judgement->scanned;
    judgement->has_default |= dump->is_default;
    if (dump->is_left_out || (judgement->has_moment && !is_moment(profile))) {
        let_go(judgement, profile);
        return;
    }
    // A study passes over a dump that says nothing about leaks, such as a peak.
    for (size_t i = 0; i < COUNT_OF(JUDGED_TYPES); i++)
        leak_study_add_named(judgement->studies[i], profile, namer);
    judgement->has_moment = is_moment(profile);
    judgement->pairing = pairing_key(profile);
    why_study_add(judgement->why, profile);
    judgement->latest = profile;
    judgement->scanned = has_holder_labels(profile) ? profile : earlier_scan;
    let_go_of_both(judgement, earlier, earlier_scan);
}

// `mapped_type` is NULL for a row of the heap.
static json_t *describe_row(const struct leak_row *row, const char *mapped_type) {
    return json_pack("{so ss so so so ss sb}", "name", payload_text(row->name), "verdict",
                     leak_verdict_name(row->verdict), "bytes", json_amount(row->live_bytes),
                     "bytes_per_hour", json_amount(row->bytes_per_hour), "reason",
                     payload_text(row->reason), "type", mapped_type ? mapped_type : "inuse_space",
                     "is_mapping", mapped_type != NULL);
}

static const struct leak_report *finish_study(struct leak_study *study) {
    leak_study_drop_ended(study);
    return leak_study_finish(study);
}

static void add_suspicious_mappings(const struct judgement *judgement, json_t *rows) {
    for (size_t i = 1; judgement->latest && i < COUNT_OF(JUDGED_TYPES); i++) {
        if (find_type(judgement->latest, JUDGED_TYPES[i]) == NO_TYPE)
            continue;
        const struct leak_report *report = finish_study(judgement->studies[i]);
        ARRAY_EACH (row, report->rows)
            if (row->is_suspicious)
                json_array_append_new(rows, describe_row(row, JUDGED_TYPES[i]));
        return;
    }
}

static json_t *describe_verdicts(const struct judgement *judgement) {
    const struct leak_report *heap = finish_study(judgement->studies[0]);
    json_t *rows = json_array();
    json_int_t counts[VERDICT_STEADY + 1] = {0};
    double bytes[VERDICT_STEADY + 1] = {0};
    ARRAY_EACH (row, heap->rows) {
        counts[row->verdict]++;
        bytes[row->verdict] += row->live_bytes;
        if (judgement->has_default || row->is_suspicious ||
            json_array_size(rows) < MOST_ROWS_OF_OTHER_RUNS)
            json_array_append_new(rows, describe_row(row, NULL));
    }
    add_suspicious_mappings(judgement, rows);
    return json_pack("{sI so so sI sI sb}", "dump_count", (json_int_t)heap->dump_count, "rows",
                     rows, "notes", payload_texts(heap->notes.items, heap->notes.count),
                     "steady_count", counts[VERDICT_STEADY], "unclear_count",
                     counts[VERDICT_UNCLEAR], "is_mostly_unclear",
                     bytes[VERDICT_UNCLEAR] > bytes[VERDICT_STEADY]);
}

// Ends that study. A window shows only what changed, and so is no account of memory.
static json_t *finish_answer(const struct judgement *judgement) {
    const struct profile *latest = judgement->latest;
    if (!latest || (!judgement->has_moment && !profile_fact(latest, FACT_PEAK))) {
        why_study_free(judgement->why);
        return json_null();
    }
    struct why_answer answer;
    struct failure no_heap;
    json_t *described =
        why_study_finish(judgement->why, latest, judgement->scanned, &answer, &no_heap)
            ? describe_answer(&answer, latest)
            : json_null();
    why_answer_end(&answer);
    return described;
}

json_t *judgement_finish(struct judgement *judgement) {
    struct profile *latest = judgement->latest, *scanned = judgement->scanned;
    json_t *described = json_pack("{so so so?}", "answer", finish_answer(judgement), "leaks",
                                  describe_verdicts(judgement), "lifetimes",
                                  latest ? describe_lifetimes(latest, judgement->naming) : NULL);
    for (size_t i = 0; i < COUNT_OF(JUDGED_TYPES); i++)
        leak_study_free(judgement->studies[i]);
    judgement->latest = judgement->scanned = NULL;
    let_go_of_both(judgement, latest, scanned);
    free(judgement);
    return described;
}
