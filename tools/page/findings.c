#include "tools/page/findings.h"

#include "dump/base/units.h"
#include "dump/profile/heap_profile.h"
#include "tools/analysis/stats/memory_account.h"
#include "tools/output/json.h"

static json_t *sentences(const char *const *texts, size_t count, struct payload *payload) {
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        payload_append(payload, list, payload_text(texts[i]));
    return list;
}

static json_t *describe_memory(const struct profile *profile, struct payload *payload) {
    struct memory_account account;
    if (!memory_account_of(profile, &account))
        return json_null();
    json_t *lines = json_array();
    for (size_t i = 0; i < account.line_count; i++)
        payload_append(payload, lines,
                       json_pack("{ss ss sI}", "key", account.lines[i].key, "title",
                                 account.lines[i].title, "bytes",
                                 (json_int_t)account.lines[i].bytes));
    return json_pack("{sI sb sI so so}", "total_bytes", (json_int_t)account.total_bytes,
                     "total_is_rss", account.total_is_rss, "swapped_bytes",
                     (json_int_t)account.swapped_bytes, "lines", lines, "notes",
                     sentences(account.notes, account.note_count, payload));
}

json_t *describe_dump(const struct page_dump *dump, struct payload *payload) {
    const struct profile *profile = dump->profile;
    json_t *comments = json_array(), *warnings = json_array();
    ARRAY_EACH (comment, profile->comments)
        payload_append(payload, comments, payload_text(profile_string(profile, *comment)));
    size_t position = 0;
    for (const char *warning; (warning = profile_next_fact(profile, FACT_WARNING, &position));)
        payload_append(payload, warnings, payload_text(warning));
    return json_pack("{so sI sI sb so so so}", "name", payload_text(dump->name ? dump->name : ""),
                     "time_ms", (json_int_t)(profile->time_ns / (int64_t)NS_PER_MS), "period",
                     (json_int_t)profile->period, "is_peak",
                     profile_fact(profile, FACT_PEAK) != NULL, "comments", comments, "warnings",
                     warnings, "memory", describe_memory(profile, payload));
}

json_t *describe_leaks(const struct leak_report *report, struct payload *payload) {
    if (!report)
        return NULL;
    json_t *rows = json_array();
    ARRAY_EACH (row, report->rows)
        payload_append(payload, rows,
                       json_pack("{so ss so so so}", "name", payload_text(row->name), "verdict",
                                 leak_verdict_name(row->verdict), "bytes",
                                 json_amount(row->live_bytes), "bytes_per_hour",
                                 json_amount(row->bytes_per_hour), "reason",
                                 payload_text(row->reason)));
    return json_pack("{sI so so}", "dump_count", (json_int_t)report->dump_count, "rows", rows,
                     "notes", sentences(report->notes.items, report->notes.count, payload));
}
