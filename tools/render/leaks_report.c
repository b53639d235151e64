#include "tools/render/leaks_report.h"

#include "tools/render/holders_report.h"
#include "tools/render/report_parts.h"
#include "tools/render/stack_rows.h"

// The stacks of the first `count` rows, or NULL unless the rows are traces.
static json_t *find_stacks(const struct leaks_answer *answer, size_t count) {
    if (!answer->question->naming.traces)
        return NULL;
    json_t *stacks = json_object();
    for (size_t i = 0; i < count; i++)
        json_object_set_new(stacks, answer->report->rows.items[i].name, json_null());
    ARRAY_EACH (dump, answer->dumps)
        if (dump->profile)
            find_stacks_of_rows(stacks, dump->profile, dump->namer);
    return stacks;
}

static void start_second_line(struct table *table) {
    for (size_t column = 1; column < table->columns.count; column++)
        table_cell(table, STYLE_PLAIN, "%s", "");
}

// The line that made recycled objects may be innocent, so their holder comes first.
static void name_by_holder(struct table *table, const struct leak_row *row,
                           const struct holding *holding) {
    char *summary = holding_text(holding);
    table_cell(table, STYLE_BOLD, "%s", summary);
    start_second_line(table);
    table_cell(table, STYLE_PLAIN, "  first made by %s%s", row->name, recycled_mark(true));
    free(summary);
}

// Of a steady row, only a loss is worth a line.
static void remark_on_holding(struct table *table, const struct leak_row *row,
                              const struct holding *holding) {
    if (!holding || (row->verdict == VERDICT_STEADY && !holding->lost))
        return;
    char *summary = holding_text(holding);
    bool grows_held = row->verdict == VERDICT_LEAK && strncmp(summary, "held", strlen("held")) == 0;
    start_second_line(table);
    table_cell(table, STYLE_PLAIN, "  %s%s", grows_held ? "growing and " : "", summary);
    free(summary);
}

static void print_summary(const struct leaks_answer *answer, size_t notable_count, FILE *out) {
    const struct leak_report *report = answer->report;
    ARRAY_EACH (dump, answer->dumps) {
        if (dump->profile && report->process_count == 1) {
            struct measure measure =
                measure_of(dump->profile, find_type_or_synonym(dump->profile, answer->type));
            print_origin(out, &measure, dump->name);
        }
    }
    size_t counts[VERDICT_STEADY + 1] = {0};
    ARRAY_EACH (row, report->rows)
        counts[row->verdict] += !row->is_faint || row < report->rows.items + notable_count;
    fprintf(out, "%zu dump%s", report->dump_count, report->dump_count == 1 ? "" : "s");
    if (report->process_count > 1)
        fprintf(out, " of %zu processes", report->process_count);
    fprintf(out, ": %zu leak%s, %zu unclear, %zu steady\n", counts[VERDICT_LEAK],
            counts[VERDICT_LEAK] == 1 ? "" : "s", counts[VERDICT_UNCLEAR], counts[VERDICT_STEADY]);
    print_caveats(&answer->caveats, out);
}

// Many rows share a reason, so each is numbered, from 1, and printed once under the table.
static json_int_t number_reason(json_t *reasons, const char *reason) {
    if (!json_object_get(reasons, reason))
        json_object_set_new(reasons, reason, json_integer(json_object_size(reasons) + 1));
    return json_integer_value(json_object_get(reasons, reason));
}

static void print_reasons(json_t *reasons, FILE *out) {
    enum { INDENT = 5, WIDTH = 100 };
    size_t width = terminal_width(out);
    const char *reason;
    json_t *number;
    fputc('\n', out);
    json_object_foreach (reasons, reason, number) {
        int length = fprintf(out, "[%lld]", json_integer_value(number));
        fprintf(out, "%*s", length < INDENT ? INDENT - length : 1, "");
        print_wrapped(out, reason, INDENT, width && width < WIDTH ? width : WIDTH);
    }
}

static void print_faint_rows(const struct leak_report *report, size_t first, FILE *out) {
    size_t count = report->rows.count - first;
    double bytes = 0;
    for (size_t i = first; i < report->rows.count; i++)
        bytes += report->rows.items[i].live_bytes;
    if (count)
        fprintf(out,
                "(%s small row%s, with at most two samples each and %s in all; -n 0 shows all)\n",
                human_count((double)count).text, count == 1 ? "" : "s", human_bytes(bytes).text);
}

static void print_rows(const struct leaks_answer *answer, size_t count, size_t notable_count,
                       FILE *out) {
    static const enum style STYLES[] = {[VERDICT_LEAK] = STYLE_RED,
                                        [VERDICT_UNCLEAR] = STYLE_YELLOW,
                                        [VERDICT_STEADY] = STYLE_GREEN};
    json_t *stacks = find_stacks(answer, count), *reasons = json_object();
    bool has_recycled = false, has_holders = false;
    struct table table = {0};
    table_column(&table, "verdict", ALIGN_LEFT);
    table_column(&table, "why", ALIGN_RIGHT);
    table_column(&table, "per hour", ALIGN_RIGHT);
    table_column(&table, "live", ALIGN_RIGHT);
    table_column(&table, row_title(&answer->question->naming), ALIGN_LEFT);
    for (size_t i = 0; i < count; i++) {
        const struct leak_row *row = &answer->report->rows.items[i];
        table_cell(&table, STYLES[row->verdict], "%s", leak_verdict_name(row->verdict));
        table_cell(&table, STYLE_DIM, "[%lld]", number_reason(reasons, row->reason));
        table_cell(&table, STYLE_PLAIN, "%s",
                   row->bytes_per_hour ? human_change(row->bytes_per_hour, "bytes").text : "");
        table_cell(&table, STYLE_PLAIN, "%s", human_bytes(row->live_bytes).text);
        const struct leak_detail *detail = &answer->details[i];
        has_recycled |= detail->is_recycled && !stacks;
        has_holders |= detail->holding != NULL;
        if (detail->is_recycled && detail->holding && !stacks) {
            name_by_holder(&table, row, detail->holding);
            continue;
        }
        if (stacks) {
            table_stack(&table, STYLE_BOLD, json_object_get(stacks, row->name));
        } else {
            table_cell(&table, STYLE_BOLD, "%s%s", row->name, recycled_mark(detail->is_recycled));
            table_callers(&table, &answer->details[i].callers);
        }
        remark_on_holding(&table, row, answer->details[i].holding);
    }
    table_print(&table, out);
    print_rows_left_out(out, notable_count - count, "row");
    print_faint_rows(answer->report, notable_count, out);
    print_reasons(reasons, out);
    if (has_recycled)
        explain_recycled(out, has_holders);
    json_decref(reasons);
    json_decref(stacks);
}

// Rows with next to nothing live come last, and are clutter unless they were asked for.
static size_t count_notable_rows(const struct leaks_answer *answer) {
    size_t count = answer->report->rows.count;
    for (; count > 1; count--) {
        const struct leak_row *row = &answer->report->rows.items[count - 1];
        const struct holding *holding = answer->details[count - 1].holding;
        if ((!row->is_faint && row->live_bytes > 0) || (holding && holding->lost))
            break;
    }
    return count;
}

static void print_as_text(const struct leaks_answer *answer, struct row_limit limit, FILE *out) {
    const struct leak_report *report = answer->report;
    size_t notable_count = limit.is_given ? report->rows.count : count_notable_rows(answer);
    size_t count = rows_to_show(limit, false, notable_count);
    print_summary(answer, notable_count, out);
    fputs(count ? "\n" : "\nNothing to show.\n", out);
    if (!count)
        return;
    print_rows(answer, count, notable_count, out);
    ARRAY_EACH (note, report->notes) {
        fputc('\n', out);
        print_paragraph(out, *note, 0);
    }
}

static json_t *json_rows(const struct leaks_answer *answer, struct row_limit limit) {
    size_t count = rows_to_show(limit, true, answer->report->rows.count);
    json_t *stacks = find_stacks(answer, count), *rows = json_array();
    for (size_t i = 0; i < count; i++) {
        const struct leak_row *row = &answer->report->rows.items[i];
        json_t *entry = json_pack("{s:o, s:s, s:o, s:o, s:s}", "name", json_text(row->name),
                                  "verdict", leak_verdict_name(row->verdict), "bytes_per_hour",
                                  json_amount(row->bytes_per_hour), "live_bytes",
                                  json_amount(row->live_bytes), "reason", row->reason);
        if (stacks)
            json_set_stack(entry, json_object_get(stacks, row->name));
        else
            json_object_set_new(entry, "callers", json_callers(&answer->details[i].callers));
        const struct holding *holding = answer->details[i].holding;
        json_object_set_new(entry, "holding", holding ? json_holding(holding) : json_null());
        json_object_set_new(entry, "recycled", json_boolean(answer->details[i].is_recycled));
        json_array_append_new(rows, entry);
    }
    json_decref(stacks);
    return rows;
}

static json_t *json_leaks(const struct leaks_answer *answer, struct row_limit limit) {
    const struct leak_report *report = answer->report;
    json_t *notes = json_array();
    ARRAY_EACH (note, report->notes)
        json_array_append_new(notes, json_string(*note));
    json_t *document = json_pack(
        "{s:s, s:s, s:I, s:I, s:o, s:o}", "type", answer->type, "unit", "bytes", "dumps",
        (json_int_t)report->dump_count, "processes", (json_int_t)report->process_count, "notes",
        notes, answer->question->naming.traces ? "traces" : "rows", json_rows(answer, limit));
    json_add_caveats(document, &answer->caveats);
    return document;
}

void print_leaks(const struct leaks_answer *answer, struct report_form form, FILE *out) {
    if (form.json)
        json_print(json_leaks(answer, form.limit), out);
    else
        print_as_text(answer, form.limit, out);
}
