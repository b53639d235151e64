#include "tools/render/account_report.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "dump/profile/heap_profile.h"
#include "tools/analysis/stats/caveats.h"
#include "tools/analysis/stats/facts.h"
#include "tools/analysis/stats/members.h"
#include "tools/base/human.h"
#include "tools/render/report_parts.h"
#include "tools/render/table.h"

static const char *title_of_total(const struct memory_account *memory) {
    return memory->total_is_rss ? "resident (RSS)" : "held by the allocator";
}

static void print_remarks(const struct memory_account *memory, FILE *out) {
    if (memory->swapped_bytes)
        fprintf(out, "\nAnother %s is in swap.\n", human_bytes((double)memory->swapped_bytes).text);
    for (size_t i = 0; i < memory->note_count; i++) {
        fputc('\n', out);
        print_paragraph(out, memory->notes[i], 0);
    }
}

static void add_memory_row(struct table *table, int64_t bytes, int64_t total, const char *title,
                           enum style style) {
    table_cell(table, style, "%s", human_bytes((double)bytes).text);
    table_cell(table, style, "%s", human_share((double)bytes, (double)total).text);
    table_cell(table, style, "%s", title);
}

static void print_memory(const struct memory_account *memory, FILE *out) {
    struct table table = {0};
    table_column(&table, "", ALIGN_RIGHT);
    table_column(&table, "", ALIGN_RIGHT);
    table_column(&table, "", ALIGN_LEFT);
    add_memory_row(&table, memory->total_bytes, memory->total_bytes, title_of_total(memory),
                   STYLE_BOLD);
    for (size_t i = 0; i < memory->line_count; i++)
        add_memory_row(&table, memory->lines[i].bytes, memory->total_bytes, memory->lines[i].title,
                       STYLE_PLAIN);
    fputc('\n', out);
    table_print(&table, out);
    print_remarks(memory, out);
}

static json_t *json_memory(const struct memory_account *memory) {
    json_t *lines = json_object(), *notes = json_array();
    for (size_t i = 0; i < memory->line_count; i++)
        json_object_set_new(lines, memory->lines[i].key, json_integer(memory->lines[i].bytes));
    for (size_t i = 0; i < memory->note_count; i++)
        json_array_append_new(notes, json_string(memory->notes[i]));
    return json_pack("{s:I, s:b, s:I, s:o, s:o}", "total", (json_int_t)memory->total_bytes,
                     "total_is_rss", memory->total_is_rss, "swapped",
                     (json_int_t)memory->swapped_bytes, "lines", lines, "notes", notes);
}

struct line_change {
    const char *key, *title;
    int64_t before, after;
};

struct line_changes {
    struct line_change items[2 * MEMORY_LINES_MAX];
    size_t count;
};

// In the order of the second account, and then the lines that only the first has.
static struct line_changes match_lines(const struct memory_account *before,
                                       const struct memory_account *after) {
    struct line_changes changes = {0};
    for (const struct memory_line *line = after->lines; line < after->lines + after->line_count;
         line++)
        changes.items[changes.count++] =
            (struct line_change){line->key, line->title, 0, line->bytes};
    for (const struct memory_line *line = before->lines; line < before->lines + before->line_count;
         line++) {
        size_t i = 0;
        while (i < changes.count && strcmp(changes.items[i].key, line->key) != 0)
            i++;
        if (i == changes.count)
            changes.items[changes.count++] = (struct line_change){line->key, line->title, 0, 0};
        changes.items[i].before = line->bytes;
    }
    return changes;
}

static void add_change_row(struct table *table, struct line_change line, enum style style) {
    table_cell(table, style, "%s", human_bytes((double)line.before).text);
    table_cell(table, style, "%s", human_bytes((double)line.after).text);
    table_cell(table, style, "%s", human_change((double)(line.after - line.before), "bytes").text);
    table_cell(table, style, "%s", line.title);
}

static void print_memory_change(const struct memory_account *before,
                                const struct memory_account *after, FILE *out) {
    struct line_changes changes = match_lines(before, after);
    struct table table = {0};
    table_column(&table, "before", ALIGN_RIGHT);
    table_column(&table, "after", ALIGN_RIGHT);
    table_column(&table, "change", ALIGN_RIGHT);
    table_column(&table, "memory", ALIGN_LEFT);
    add_change_row(
        &table,
        (struct line_change){NULL, title_of_total(after), before->total_bytes, after->total_bytes},
        STYLE_BOLD);
    for (size_t i = 0; i < changes.count; i++)
        add_change_row(&table, changes.items[i], STYLE_PLAIN);
    fputc('\n', out);
    table_print(&table, out);
    print_remarks(after, out);
}

static json_t *json_memory_change(const struct memory_account *before,
                                  const struct memory_account *after) {
    struct line_changes changes = match_lines(before, after);
    json_t *lines = json_object();
    for (const struct line_change *line = changes.items; line < changes.items + changes.count;
         line++)
        json_object_set_new(lines, line->key, json_integer(line->after - line->before));
    return json_pack("{s:I, s:o}", "total", (json_int_t)(after->total_bytes - before->total_bytes),
                     "lines", lines);
}

#define NO_ACCOUNT                                                                              \
    "\nResident memory is known only of a running process, and of a whole dump that heaptally " \
    "took of one.\n"

enum fact_form { AS_TEXT, AS_COUNT, AS_DURATION };

static const struct shown_fact {
    const char *fact, *key;
    const char *title; // NULL for one that the heading shows
    enum fact_form form;
} FACTS[] = {
    {FACT_PROGRAM, "program", NULL, AS_TEXT},
    {FACT_PID, "pid", NULL, AS_COUNT},
    {FACT_HOST, "host", "host", AS_TEXT},
    {FACT_RUN, "run", "run", AS_TEXT},
    {FACT_REASON, "reason", "taken by", AS_TEXT},
    {FACT_MERGED, "merged", "profiles merged", AS_COUNT},
    {FACT_UPTIME, "uptime_ns", "running for", AS_DURATION},
    {FACT_FORKED, "forked_ns", "forked after", AS_DURATION},
    {FACT_FINEST_RATE, "finest_rate", NULL, AS_COUNT},
    {FACT_COARSEST_RATE, "coarsest_rate", NULL, AS_COUNT},
    {FACT_SAMPLES_TAKEN, "samples_taken", "samples taken", AS_COUNT},
    {FACT_SAMPLES_LIVE, "samples_live", "samples live", AS_COUNT},
    {FACT_SAMPLES_DROPPED, "samples_dropped", "samples dropped", AS_COUNT},
};

static void add_pair(struct table *table, const char *title, const char *value) {
    table_cell(table, STYLE_DIM, "%s", title);
    table_cell(table, STYLE_PLAIN, "%s", value);
}

static void print_facts(const struct profile *profile, FILE *out) {
    struct table table = {0};
    table_column(&table, "", ALIGN_LEFT);
    table_column(&table, "", ALIGN_LEFT);
    for (const struct shown_fact *shown = FACTS; shown < FACTS + COUNT_OF(FACTS); shown++) {
        const char *text = shown->title ? sole_fact(profile, shown->fact) : NULL;
        double number = text ? number_fact(profile, shown->fact) : NAN;
        if (text && shown->form == AS_TEXT)
            add_pair(&table, shown->title, text);
        else if (!isnan(number))
            add_pair(&table, shown->title,
                     (shown->form == AS_COUNT ? human_count : human_duration)(number).text);
    }
    for (size_t type = 0; type < profile->types.count; type++) {
        struct measure measure = measure_of(profile, type);
        if (profile_has_type(profile, type))
            add_pair(&table, measure.name,
                     human_amount((double)estimate_total(&measure).amount, measure.unit).text);
    }
    fputc('\n', out);
    table_print(&table, out);
}

// What the profile holds of each process of a service, by its number. The caller frees the list.
static int64_t *member_totals(const struct measure *measure) {
    const struct profile *profile = measure->profile;
    size_t room = profile->comments.count; // each member has a fact
    int64_t *totals = calloc(room + 1, sizeof *totals);
    profile_text key = profile_find_string(profile, LABEL_MEMBER);
    for (size_t sample = 0; sample < profile->samples.count; sample++) {
        const struct profile_label *label = profile_find_label(profile, sample, key);
        if (label && (uint64_t)label->number < room)
            totals[label->number] += profile_values(profile, sample)[measure->type].amount;
    }
    return totals;
}

static void print_members(const struct measure *measure, FILE *out) {
    if (!profile_fact(measure->profile, FACT_MEMBER))
        return;
    struct table table = {0};
    table_column(&table, "pid", ALIGN_RIGHT);
    table_column(&table, measure->name, ALIGN_RIGHT);
    table_column(&table, "RSS", ALIGN_RIGHT);
    table_column(&table, "running for", ALIGN_RIGHT);
    table_column(&table, "program", ALIGN_LEFT);
    int64_t *totals = member_totals(measure);
    struct member member;
    for (size_t position = 0, i = 0; member_next(measure->profile, &position, &member); i++) {
        table_cell(&table, STYLE_PLAIN, "%" PRId64, member.pid);
        table_cell(&table, STYLE_PLAIN, "%s", human_amount((double)totals[i], measure->unit).text);
        table_cell(&table, STYLE_PLAIN, "%s",
                   member.resident_bytes ? human_bytes((double)member.resident_bytes).text : "?");
        table_cell(&table, STYLE_PLAIN, "%s",
                   human_duration((double)(member.uptime_ns - member.began_ns)).text);
        table_cell(&table, STYLE_BOLD, "%s", member.program);
    }
    free(totals);
    fputc('\n', out);
    table_print(&table, out);
}

static json_t *json_members(const struct measure *measure) {
    if (!profile_fact(measure->profile, FACT_MEMBER))
        return json_null();
    json_t *list = json_array();
    int64_t *totals = member_totals(measure);
    struct member member;
    for (size_t position = 0, i = 0; member_next(measure->profile, &position, &member); i++)
        json_array_append_new(
            list,
            json_pack("{s:I, s:o, s:I, s:o}", "pid", (json_int_t)member.pid, "program",
                      json_text(member.program), "total", (json_int_t)totals[i], "resident_bytes",
                      json_amount(member.resident_bytes ? (double)member.resident_bytes : NAN)));
    free(totals);
    return list;
}

static void print_info(const struct account_answer *info, FILE *out) {
    print_origin(out, &info->selection.measure, info->selection.name);
    if (info->has_memory)
        print_memory(&info->memory, out);
    else
        fputs(NO_ACCOUNT, out);
    fputc('\n', out);
    print_selection(out, &info->selection);
    print_facts(info->selection.measure.profile, out);
    print_members(&info->selection.measure, out);
}

static json_t *json_info(const struct account_answer *info) {
    const struct profile *profile = info->selection.measure.profile;
    json_t *document = json_heading(&info->selection);
    for (const struct shown_fact *shown = FACTS; shown < FACTS + COUNT_OF(FACTS); shown++) {
        const char *text = sole_fact(profile, shown->fact);
        double number = text ? number_fact(profile, shown->fact) : NAN;
        json_object_set_new(document, shown->key,
                            shown->form == AS_TEXT ? json_text(text) : json_amount(number));
    }
    json_object_set_new(document, "time_ns",
                        profile->time_ns ? json_integer(profile->time_ns) : json_null());
    json_object_set_new(document, "rate", json_integer(profile->period));
    json_t *types = json_array();
    for (size_t type = 0; type < profile->types.count; type++) {
        struct measure measure = measure_of(profile, type);
        if (profile_has_type(profile, type))
            json_array_append_new(types,
                                  json_pack("{s:o, s:o, s:I}", "type", json_text(measure.name),
                                            "unit", json_text(measure.unit), "total",
                                            (json_int_t)estimate_total(&measure).amount));
    }
    json_object_set_new(document, "types", types);
    json_object_set_new(document, "processes", json_members(&info->selection.measure));
    json_object_set_new(document, "memory",
                        info->has_memory ? json_memory(&info->memory) : json_null());
    return document;
}

// A core dump's total is not RSS, so it cannot be set against one that is.
static bool can_compare_memory(const struct account_answer *before,
                               const struct account_answer *after) {
    return before->has_memory && after->has_memory &&
           before->memory.total_is_rss == after->memory.total_is_rss;
}

static void print_changed_totals(const struct profile *before, const struct profile *after,
                                 FILE *out) {
    struct table table = {0};
    table_column(&table, "before", ALIGN_RIGHT);
    table_column(&table, "after", ALIGN_RIGHT);
    table_column(&table, "change", ALIGN_RIGHT);
    table_column(&table, "type", ALIGN_LEFT);
    for (size_t type = 0; type < after->types.count; type++) {
        struct measure later = measure_of(after, type);
        size_t same_type = find_type_or_synonym(before, later.name);
        if (!profile_has_type(after, type) || same_type == NO_TYPE)
            continue;
        struct measure earlier = measure_of(before, same_type);
        double from = (double)estimate_total(&earlier).amount,
               to = (double)estimate_total(&later).amount;
        table_cell(&table, STYLE_PLAIN, "%s", human_amount(from, earlier.unit).text);
        table_cell(&table, STYLE_PLAIN, "%s", human_amount(to, later.unit).text);
        table_cell(&table, STYLE_PLAIN, "%s", human_change(to - from, later.unit).text);
        table_cell(&table, STYLE_PLAIN, "%s", later.name);
    }
    fputc('\n', out);
    table_print(&table, out);
}

static void print_comparison(const struct account_answer *before,
                             const struct account_answer *after, FILE *out) {
    struct caveats caveats = {.coverage = coverage_between(&before->residence, &after->residence)};
    caveats_add_warnings_of(&caveats, before->selection.measure.profile);
    caveats_add_warnings_of(&caveats, after->selection.measure.profile);
    if (count_fact(before->selection.measure.profile, FACT_SAMPLES_TAKEN, 1) ||
        count_fact(after->selection.measure.profile, FACT_SAMPLES_TAKEN, 1))
        caveats_drop_nothing_sampled(&caveats);
    fputs("before: ", out);
    print_origin(out, &before->selection.measure, before->selection.name);
    fputs("after:  ", out);
    print_origin(out, &after->selection.measure, after->selection.name);
    print_caveats(&caveats, out);
    caveats_end(&caveats);
    print_changed_totals(before->selection.measure.profile, after->selection.measure.profile, out);
    if (can_compare_memory(before, after))
        print_memory_change(&before->memory, &after->memory, out);
    else
        fputs(NO_ACCOUNT, out);
}

static json_t *json_comparison(const struct account_answer *before,
                               const struct account_answer *after) {
    json_t *document = json_info(after);
    json_object_set_new(document, "before", json_info(before));
    json_object_set_new(document, "memory_change",
                        can_compare_memory(before, after)
                            ? json_memory_change(&before->memory, &after->memory)
                            : json_null());
    return document;
}

void print_account(const struct account_answer *before, const struct account_answer *after,
                   bool json, FILE *out) {
    if (json)
        json_print(before ? json_comparison(before, after) : json_info(after), out);
    else if (before)
        print_comparison(before, after, out);
    else
        print_info(after, out);
}
