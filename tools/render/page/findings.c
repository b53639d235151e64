#include "tools/render/page/findings.h"

#include "dump/base/units.h"
#include "dump/profile/heap_profile.h"
#include "tools/analysis/stats/ending.h"
#include "tools/analysis/stats/facts.h"
#include "tools/analysis/stats/lifetimes.h"
#include "tools/analysis/stats/members.h"
#include "tools/analysis/stats/memory_account.h"
#include "tools/analysis/stats/rows.h"
#include "tools/render/holders_report.h"
#include "tools/render/json.h"
#include "tools/render/why_report.h"

#define MOST_LIFETIME_ROWS 50 // `heaptally lifetimes` has the rest

static json_t *describe_memory(const struct profile *profile) {
    struct memory_account account;
    if (!memory_account_of(profile, &account))
        return json_null();
    json_t *lines = json_array();
    for (size_t i = 0; i < account.line_count; i++)
        json_array_append_new(lines, json_pack("{ss ss sI}", "key", account.lines[i].key, "title",
                                               account.lines[i].title, "bytes",
                                               (json_int_t)account.lines[i].bytes));
    return json_pack("{sI sb sI so so}", "total_bytes", (json_int_t)account.total_bytes,
                     "total_is_rss", account.total_is_rss, "swapped_bytes",
                     (json_int_t)account.swapped_bytes, "lines", lines, "notes",
                     payload_texts(account.notes, account.note_count));
}

static json_t *describe_coverage(const struct profile *profile, const struct residence *first) {
    struct residence now = residence_of(profile);
    struct coverage level = coverage_of(&now);
    if (!level.is_known)
        return json_null();
    return json_pack("{so so so}", "resident_bytes", json_amount(level.resident_bytes),
                     "explained_bytes", json_amount(level.explained_bytes), "warning",
                     payload_text(coverage_of_series(first, &now).warning));
}

static json_t *describe_members(const struct profile *profile) {
    json_t *members = json_array();
    double zero_ns = (double)count_fact(profile, FACT_STARTED, 0);
    struct member member;
    for (size_t position = 0; member_next(profile, &position, &member);)
        json_array_append_new(
            members, json_pack("{sI so sI sf sf}", "pid", (json_int_t)member.pid, "program",
                               payload_text(member.program), "resident_bytes",
                               (json_int_t)member.resident_bytes, "began_ms",
                               (zero_ns + (double)member.began_ns) / NS_PER_MS, "dumped_ms",
                               (zero_ns + (double)member.uptime_ns) / NS_PER_MS));
    return members;
}

static json_t *describe_holding(const char *name, const struct holding *holding) {
    char *text = holding_text(holding);
    json_t *row =
        json_pack("{so so sI sI sI sI}", "name", payload_text(name), "text", payload_text(text),
                  "live", (json_int_t)holding->live, "lost", (json_int_t)holding->lost, "doubtful",
                  (json_int_t)holding->doubtful, "held", (json_int_t)holding->held);
    free(text);
    return row;
}

static json_t *describe_scan(const struct profile *profile, struct namer *namer) {
    size_t type = find_type(profile, "inuse_space");
    if (type == NO_TYPE || !has_holder_labels(profile))
        return json_null();
    struct measure measure = measure_of(profile, type);
    struct holdings holdings;
    holdings_find(&holdings, &measure, namer);
    json_t *rows = json_array();
    for (size_t name = 0; name < namer_count(namer); name++)
        if (holdings.by_name[name].live)
            json_array_append_new(rows,
                                  describe_holding(name ? namer_text(namer, name) : NAME_NO_STACK,
                                                   &holdings.by_name[name]));
    json_t *scan =
        json_pack("{sI sI sI so}", "lost", (json_int_t)holdings.lost, "doubtful",
                  (json_int_t)holdings.doubtful, "held", (json_int_t)holdings.held, "rows", rows);
    holdings_end(&holdings);
    return scan;
}

static json_t *name_recycled_rows(const struct profile *profile, struct namer *namer) {
    json_t *names = json_array();
    size_t type = find_type(profile, "inuse_space");
    if (type == NO_TYPE || profile_find_string(profile, LABEL_RECYCLED) == PROFILE_NONE)
        return names;
    struct measure measure = measure_of(profile, type);
    row_list rows = {0};
    find_rows(&measure, namer, ORDER_BY_FLAT, &rows);
    ARRAY_EACH (row, rows)
        if (row->is_recycled)
            json_array_append_new(names, payload_text(row->name));
    free(rows.items);
    return names;
}

// That nothing was sampled is kept apart, since it does not hold for every sample type.
static json_t *describe_warnings(const struct profile *profile, const char **nothing_sampled) {
    json_t *warnings = json_array();
    size_t position = 0;
    for (const char *warning; (warning = profile_next_fact(profile, FACT_WARNING, &position));)
        if (says_nothing_was_sampled(warning))
            *nothing_sampled = warning;
        else
            json_array_append_new(warnings, payload_text(warning));
    if (is_ending(profile))
        json_array_append_new(warnings, payload_text(ENDING_WARNING));
    return warnings;
}

static json_int_t time_ms_of(const struct profile *profile) {
    return profile->time_ns / (int64_t)NS_PER_MS;
}

json_t *describe_dump(const struct page_dump *dump, const struct dump_context *context,
                      struct namer *namer) {
    const struct profile *profile = dump->profile;
    json_t *comments = json_array();
    ARRAY_EACH (comment, profile->comments)
        json_array_append_new(comments, payload_text(profile_string(profile, *comment)));
    const char *nothing_sampled = "";
    json_t *warnings = describe_warnings(profile, &nothing_sampled);
    // clang-format off
    return json_pack("{so sI sI sI sI sI sb sb so so so so so so so so}",
                     "name", payload_text(dump->name ? dump->name : ""),
                     "series", (json_int_t)context->series,
                     "judgement", (json_int_t)context->judgement,
                     "time_ms", time_ms_of(profile),
                     "duration_ns", (json_int_t)profile->duration_ns,
                     "period", (json_int_t)profile->period,
                     "is_peak", profile_fact(profile, FACT_PEAK) != NULL,
                     "is_round", dump->is_round,
                     "comments", comments,
                     "warnings", warnings,
                     "nothing_sampled", payload_text(nothing_sampled),
                     "memory", describe_memory(profile),
                     "coverage", describe_coverage(profile, &context->first),
                     "scan", describe_scan(profile, namer),
                     "recycled", name_recycled_rows(profile, namer),
                     "members", describe_members(profile));
    // clang-format on
}

static json_t *describe_sentences(const sentence_list *sentences) {
    return payload_texts((const char *const *)sentences->items, sentences->count);
}

static json_t *describe_finding(const struct why_finding *finding, bool is_at_peak) {
    bool is_of_peak = is_at_peak && finding->kind == WHY_UNCLEAR;
    // clang-format off
    return json_pack("{ss sI so so ss so so so so so}",
                     "kind", is_of_peak ? "at peak" : why_kind_name(finding->kind),
                     "bytes", (json_int_t)finding->bytes,
                     "bytes_per_hour", json_amount(finding->bytes_per_hour),
                     "name", payload_text(finding->name),
                     "type", finding->type ?: "",
                     "place", payload_text(finding->place),
                     "callers", describe_sentences(&finding->callers),
                     "library_call", payload_text(finding->library_call ?: ""),
                     "holding", payload_text(finding->holding ?: ""),
                     "advice", payload_text(finding->advice ?: ""));
    // clang-format on
}

// The page gives the time itself, in its reader's zone.
static json_t *describe_peak(struct why_answer answer) {
    json_int_t time_ms = answer.peak.time_ns / (int64_t)NS_PER_MS;
    answer.peak.time_ns = 0;
    char *sentence = why_peak_sentence(&answer);
    json_t *peak = sentence ? json_pack("{so so sI}", "sentence", payload_text(sentence), "name",
                                        payload_text(answer.peak.name ?: ""), "time_ms", time_ms)
                            : json_null();
    free(sentence);
    return peak;
}

json_t *describe_answer(const struct why_answer *answer, const struct profile *profile) {
    json_t *findings = json_array();
    bool says_more = profile_fact(profile, FACT_RUN);
    ARRAY_EACH (finding, answer->findings) {
        json_array_append_new(findings, describe_finding(finding, answer->is_at_peak));
        says_more |= finding->kind != WHY_UNCLEAR && finding->kind != WHY_OTHER;
    }
    if (!says_more) {
        json_decref(findings);
        return json_null();
    }
    // clang-format off
    return json_pack("{sI sI sI ss so so so so so}",
                     "pid", (json_int_t)answer->pid,
                     "time_ms", time_ms_of(profile),
                     "total_bytes", (json_int_t)answer->total_bytes,
                     "total_is", answer->is_at_peak ? "peak" : answer->total_is_rss ? "rss" : "heap",
                     "summary", payload_text(answer->summary ?: ""),
                     "findings", findings,
                     "peak", describe_peak(*answer),
                     "notes", describe_sentences(&answer->caveats.notes),
                     "warnings", describe_sentences(&answer->caveats.warnings));
    // clang-format on
}

static json_t *describe_lifetime(const struct lifetime_row *row) {
    const histogram *sizes = &row->sizes;
    return json_pack("{so sb sI sf so sI sI}", "name", payload_text(row->name), "has_few_samples",
                     has_few_samples(row), "allocations", (json_int_t)row->allocations.amount,
                     "temporary_share", row->temporary_share, "median_ns",
                     json_amount(row->median_ns), "smallest",
                     (json_int_t)(sizes->count ? sizes->items[0].low : 0), "largest",
                     (json_int_t)(sizes->count ? sizes->items[sizes->count - 1].high : 0));
}

json_t *describe_lifetimes(const struct profile *profile, const struct naming *naming) {
    if (!has_lifetimes(profile))
        return json_null();
    struct namer *namer = namer_new(profile, naming);
    lifetime_rows rows = {0};
    find_lifetime_rows(profile, namer, &rows);
    json_t *described = json_array();
    for (size_t i = 0; i < rows.count && i < MOST_LIFETIME_ROWS; i++)
        json_array_append_new(described, describe_lifetime(&rows.items[i]));
    lifetime_rows_end(&rows);
    namer_free(namer);
    return json_pack("{sI so}", "time_ms", time_ms_of(profile), "rows", described);
}
