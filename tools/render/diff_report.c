#include "tools/render/diff_report.h"

#include "tools/render/report_parts.h"
#include "tools/render/stack_rows.h"

#include <math.h>

static void find_stacks(struct diff_report *report) {
    report->stacks = json_object();
    ARRAY_EACH (row, report->answer->comparison.rows)
        json_object_set_new(report->stacks, row->name, json_null());
    for (int i = 0; i < 2; i++) {
        struct namer *namer =
            namer_new(report->answer->measures[i].profile, report->answer->naming);
        find_stacks_of_rows(report->stacks, report->answer->measures[i].profile, namer);
        namer_free(namer);
    }
}

struct diff_report diff_report_of(const struct diff_answer *answer, struct row_limit limit) {
    struct diff_report report = {answer, limit, NULL};
    if (answer->naming->traces)
        find_stacks(&report);
    return report;
}

void diff_report_end(struct diff_report *report) {
    json_decref(report->stacks);
}

const char *diff_row_name(const struct diff_report *report, const struct change *row) {
    return report->stacks ? leaf_of_stack(json_object_get(report->stacks, row->name)) : row->name;
}

static bool has_intervals(const struct diff_report *report) {
    return !isnan(report->answer->comparison.total.interval.low);
}

static double coarser_rate(const struct diff_report *report) {
    return fmax(report->answer->measures[0].rate, report->answer->measures[1].rate);
}

static bool is_noisy(const struct diff_report *report) {
    return has_intervals(report) && coarser_rate(report) > 0;
}

static double finer_rate(const struct diff_report *report) {
    return fmax(1, FINER_RATE_FACTOR * coarser_rate(report));
}

static void print_total(const struct diff_report *report, FILE *out) {
    const struct change *total = &report->answer->comparison.total;
    const char *unit = report->answer->measures[1].unit;
    print_text(out, report->answer->measures[1].name);
    fprintf(out, ": %s -> %s, %s", human_amount((double)total->before, unit).text,
            human_amount((double)total->after, unit).text,
            human_change((double)total->delta.amount, unit).text);
    if (is_noisy(report))
        fprintf(out, " (95%%: %s)", human_change_interval(total->interval, unit).text);
    fputc('\n', out);
    if (is_noisy(report) && report->answer->comparison.is_paired)
        fputs("Both dumps are of one run, so what they share cancels exactly.\n", out);
    else if (!has_intervals(report) && coarser_rate(report) > 0)
        fputs("A sampled peak runs high and has no interval, so no change is judged.\n", out);
}

// Among many rows, chance alone puts 0 outside some of the intervals.
static const char *verdict_of(const struct change *row) {
    if (row->is_significant)
        return row->delta.amount > 0 ? "grew" : "shrank";
    return row->interval.low > 0 || row->interval.high < 0 ? "unsure" : "noise";
}

static void add_row(const struct diff_report *report, const struct change *row,
                    struct table *table) {
    const char *unit = report->answer->measures[1].unit;
    bool has_grown = row->delta.amount > 0, is_noise = is_noisy(report) && !row->is_significant;
    enum style style = is_noise ? STYLE_DIM : has_grown ? STYLE_RED : STYLE_GREEN;
    table_cell(table, style, "%s", human_change((double)row->delta.amount, unit).text);
    if (is_noisy(report)) {
        table_cell(table, STYLE_DIM, "%s", human_change_interval(row->interval, unit).text);
        table_cell(table, style, "%s", verdict_of(row));
    }
    table_cell(table, STYLE_PLAIN, "%s", human_amount((double)row->before, unit).text);
    table_cell(table, STYLE_PLAIN, "%s", human_amount((double)row->after, unit).text);
    enum style name_style = is_noise ? STYLE_PLAIN : STYLE_BOLD;
    if (report->stacks) {
        table_stack(table, name_style, json_object_get(report->stacks, row->name));
    } else {
        table_cell(table, name_style, "%s%s", row->name, recycled_mark(row->is_recycled));
        table_callers(table, &row->callers);
    }
}

static void print_rows(const struct diff_report *report, FILE *out) {
    const struct change *rows = report->answer->comparison.rows.items;
    size_t changed = report->answer->comparison.rows.count;
    while (changed && rows[changed - 1].delta.amount == 0)
        changed--;
    if (!changed) {
        fputs("No row changed.\n", out);
        return;
    }
    struct table table = {0};
    table_column(&table, "change", ALIGN_RIGHT);
    if (is_noisy(report)) {
        table_column(&table, "95% interval", ALIGN_RIGHT);
        table_column(&table, "verdict", ALIGN_LEFT);
    }
    table_column(&table, "before", ALIGN_RIGHT);
    table_column(&table, "after", ALIGN_RIGHT);
    table_column(&table, row_title(report->answer->naming), ALIGN_LEFT);
    size_t count = rows_to_show(report->limit, false, changed);
    bool has_recycled = false;
    for (size_t i = 0; i < count; i++) {
        add_row(report, &rows[i], &table);
        has_recycled |= rows[i].is_recycled && !report->stacks;
    }
    table_print(&table, out);
    print_rows_left_out(out, changed - count, "row");
    if (has_recycled)
        explain_recycled(out, false);
}

// Speaks of the row where the largest change could hide.
static void print_blind_spot(const struct diff_report *report, FILE *out) {
    const struct change *worst = NULL;
    ARRAY_EACH (row, report->answer->comparison.rows)
        if (row->turns_over && !row->is_significant &&
            (!worst || row->detectable > worst->detectable))
            worst = row;
    if (!worst || !is_noisy(report))
        return;
    const char *unit = report->answer->measures[1].unit;
    fputs("\nThe noise is largest at ", out);
    print_text(out, diff_row_name(report, worst));
    fprintf(out, ", where a change of less than %s could go unseen.\n",
            human_amount(worst->detectable, unit).text);
    if (kind_is_time(&report->answer->measures[1].kind))
        fprintf(out, "With a sample every %s", human_duration(finer_rate(report)).text);
    else
        fprintf(out, "At a rate of %s", human_bytes(finer_rate(report)).text);
    fprintf(out, ", one of %s would show.\n", human_amount(worst->detectable_if_finer, unit).text);
}

void print_diff_report(const struct diff_report *report, FILE *out) {
    fputs("before: ", out);
    print_origin(out, &report->answer->measures[0], report->answer->names[0]);
    fputs("after:  ", out);
    print_origin(out, &report->answer->measures[1], report->answer->names[1]);
    print_total(report, out);
    print_caveats(&report->answer->caveats, out);
    fputc('\n', out);
    print_rows(report, out);
    print_blind_spot(report, out);
}

// Adds the figures of a change to an object, and returns it.
static json_t *with_change(json_t *object, const struct change *change) {
    json_object_set_new(object, "before", json_integer(change->before));
    json_object_set_new(object, "after", json_integer(change->after));
    json_object_set_new(object, "delta", json_integer(change->delta.amount));
    json_set_interval(object, "low", "high", change->interval);
    json_object_set_new(object, "significant", json_boolean(change->is_significant));
    json_object_set_new(object, "detectable", json_amount(change->detectable));
    json_object_set_new(object, "detectable_at_finer_rate",
                        json_amount(change->detectable_if_finer));
    return object;
}

json_t *json_diff_report(const struct diff_report *report) {
    const struct comparison *comparison = &report->answer->comparison;
    json_t *rows = json_array();
    for (size_t i = 0; i < rows_to_show(report->limit, true, comparison->rows.count); i++) {
        const struct change *row = &comparison->rows.items[i];
        json_t *entry = with_change(json_pack("{s:o}", "name", json_text(row->name)), row);
        if (report->stacks)
            json_set_stack(entry, json_object_get(report->stacks, row->name));
        else
            json_object_set_new(entry, "callers", json_callers(&row->callers));
        json_object_set_new(entry, "recycled", json_boolean(row->is_recycled));
        json_array_append_new(rows, entry);
    }
    json_t *document =
        json_pack("{s:o, s:o, s:b, s:o, s:o, s:o}",                    //
                  "type", json_text(report->answer->measures[1].name), //
                  "unit", json_text(report->answer->measures[1].unit), //
                  "paired", comparison->is_paired,                     //
                  "finer_rate", json_amount(is_noisy(report) ? finer_rate(report) : NAN), "total",
                  with_change(json_object(), &comparison->total), //
                  report->stacks ? "traces" : "rows", rows);
    json_add_caveats(document, &report->answer->caveats);
    return document;
}
