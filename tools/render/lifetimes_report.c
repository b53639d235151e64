#include "tools/render/lifetimes_report.h"

#include "dump/base/units.h"
#include "tools/analysis/stats/lifetimes.h"
#include "tools/render/report_parts.h"

#include <math.h>

struct report {
    const struct selection *selection;
    double seconds;
    lifetime_rows rows;
    size_t shown;
    FILE *out;
};

static json_t *json_bars(const histogram *bars, const char *low_key, const char *high_key) {
    json_t *list = json_array();
    ARRAY_EACH (bar, *bars)
        json_array_append_new(list, json_pack("{s:I, s:I, s:I}", low_key, bar->low, high_key,
                                              bar->high, "objects", bar->objects));
    return list;
}

static json_t *json_row(const struct report *report, const struct lifetime_row *row) {
    json_t *entry = json_pack("{s:o, s:I}", "name", json_text(row->name), "allocations",
                              row->allocations.amount);
    json_set_interval(entry, "low", "high",
                      estimate_interval(&row->allocations, &report->selection->measure));
    double per_second = (double)row->allocations.amount / report->seconds;
    json_object_set_new(entry, "per_second",
                        isnan(per_second) ? json_null() : json_real(per_second));
    json_object_set_new(entry, "freed", json_integer(row->freed));
    json_object_set_new(entry, "temporary", json_integer(row->temporary));
    json_object_set_new(entry, "temporary_share", json_real(row->temporary_share));
    json_object_set_new(entry, "median_ns", json_amount(row->median_ns));
    json_object_set_new(entry, "few_samples", json_boolean(has_few_samples(row)));
    json_object_set_new(entry, "lifetimes", json_bars(&row->lifetimes, "from_ns", "to_ns"));
    json_object_set_new(entry, "sizes", json_bars(&row->sizes, "smallest", "largest"));
    json_object_set_new(entry, "callers", json_callers(&row->callers));
    return entry;
}

static void print_json(const struct report *report) {
    json_t *document = json_heading(report->selection);
    json_object_set_new(document, "duration_ns", json_amount(report->seconds * NS_PER_SECOND));
    json_t *rows = json_array();
    for (size_t i = 0; i < report->shown; i++)
        json_array_append_new(rows, json_row(report, &report->rows.items[i]));
    json_object_set_new(document, "rows", rows);
    json_print(document, report->out);
}

static void add_sizes_cell(struct table *table, const histogram *sizes) {
    int64_t smallest = sizes->count ? sizes->items[0].low : 0;
    int64_t largest = sizes->count ? sizes->items[sizes->count - 1].high : 0;
    if (smallest == largest)
        table_cell(table, STYLE_PLAIN, "%s", sizes->count ? human_bytes((double)largest).text : "");
    else
        table_cell(
            table, STYLE_PLAIN, "%s",
            human_interval((struct interval){(double)smallest, (double)largest}, "bytes").text);
}

static void add_row(const struct report *report, struct table *table,
                    const struct lifetime_row *row) {
    double allocations = (double)row->allocations.amount;
    const char *mark = has_few_samples(row) ? "~" : "";
    table_cell(table, STYLE_PLAIN, "%s", human_count(allocations).text);
    if (!isnan(report->seconds) && allocations > 0 && allocations < report->seconds)
        table_cell(table, STYLE_PLAIN, "<1");
    else if (!isnan(report->seconds))
        table_cell(table, STYLE_PLAIN, "%s", human_count(allocations / report->seconds).text);
    table_cell(table, STYLE_PLAIN, "%s%s", mark, human_share(row->temporary_share, 1).text);
    table_cell(table, STYLE_PLAIN, "%s%s", mark, human_share(row->freed_share, 1).text);
    if (isnan(row->median_ns))
        table_cell(table, STYLE_DIM, "still live");
    else
        table_cell(table, STYLE_PLAIN, "%s%s", mark, human_duration(row->median_ns).text);
    add_sizes_cell(table, &row->sizes);
    table_cell(table, STYLE_BOLD, "%s", row->name);
    table_callers(table, &row->callers);
}

static void print_table(const struct report *report) {
    FILE *out = report->out;
    print_heading(out, report->selection);
    fputs(report->shown ? "\n" : "\nNothing to show.\n", out);
    if (!report->shown)
        return;
    struct table table = {0};
    table_column(&table, "allocations", ALIGN_RIGHT);
    if (!isnan(report->seconds))
        table_column(&table, "a second", ALIGN_RIGHT);
    table_column(&table, "temporary", ALIGN_RIGHT);
    table_column(&table, "freed", ALIGN_RIGHT);
    table_column(&table, "median life", ALIGN_RIGHT);
    table_column(&table, "sizes", ALIGN_RIGHT);
    table_column(&table, "function", ALIGN_LEFT);
    bool has_rough = false;
    for (size_t i = 0; i < report->shown; i++) {
        add_row(report, &table, &report->rows.items[i]);
        has_rough |= has_few_samples(&report->rows.items[i]);
    }
    table_print(&table, out);
    print_rows_left_out(out, report->rows.count - report->shown, "row");
    if (has_rough)
        fprintf(out, "~ rests on fewer than %d samples; a finer rate gives more\n",
                FEWEST_SAMPLES_FOR_SHARES);
}

void print_lifetimes(const struct lifetimes_answer *answer, struct report_form form, FILE *out) {
    struct report report = {&answer->selection, answer->seconds, answer->rows,
                            rows_to_show(form.limit, form.json, answer->rows.count), out};
    if (form.json)
        print_json(&report);
    else
        print_table(&report);
}
