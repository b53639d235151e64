#include "tools/render/top_report.h"

#include "tools/analysis/stats/rows.h"
#include "tools/render/report_parts.h"

struct report {
    const struct top_answer *answer;
    const struct top_question *options;
    const struct selection *selection;
    struct report_form form;
    FILE *out;
};

// --raw promises the figures of `go tool pprof -top`, whose shares ignore the filters.
static int64_t base_of_shares(const struct report *report) {
    return report->options->naming.raw ? report->selection->whole_magnitude
                                       : report->selection->total.amount;
}

static struct human amount_text(const struct report *report, int64_t amount) {
    return human_amount((double)amount, report->selection->measure.unit);
}

static struct human share_text(const struct report *report, int64_t amount) {
    return human_share((double)amount, (double)base_of_shares(report));
}

static struct human interval_text(const struct report *report, const struct estimate *estimate) {
    return human_interval(estimate_interval(estimate, &report->selection->measure),
                          report->selection->measure.unit);
}

static json_t *start_json(const struct report *report) {
    json_t *document = json_heading(report->selection);
    json_object_set_new(document, "total", json_integer(base_of_shares(report)));
    json_object_set_new(document, "selected_total", json_integer(report->selection->total.amount));
    json_add_caveats(document, &report->selection->caveats);
    return document;
}

static void start_text(const struct report *report, size_t count) {
    print_heading(report->out, report->selection);
    fputs(count ? "\n" : "\nNothing to show.\n", report->out);
}

static void print_rows_as_json(const struct report *report, const struct row *rows, size_t count) {
    json_t *document = start_json(report), *list = json_array();
    for (const struct row *row = rows; row < rows + count; row++) {
        json_t *entry = json_pack("{s:o, s:I, s:I}", "name", json_text(row->name), "flat",
                                  row->flat.amount, "cum", row->cum.amount);
        json_set_interval(entry, "low", "high",
                          estimate_interval(&row->flat, &report->selection->measure));
        json_set_interval(entry, "cum_low", "cum_high",
                          estimate_interval(&row->cum, &report->selection->measure));
        json_object_set_new(entry, "recycled", json_boolean(row->is_recycled));
        json_object_set_new(entry, "callers", json_callers(&row->callers));
        json_array_append_new(list, entry);
    }
    json_object_set_new(document, "rows", list);
    json_print(document, report->out);
}

static void add_sum_columns(const struct report *report, struct table *table, const char *title,
                            bool is_main) {
    table_column(table, title, ALIGN_RIGHT);
    table_column(table, "share", ALIGN_RIGHT);
    if (is_main && shows_intervals(&report->selection->measure))
        table_column(table, "95% interval", ALIGN_RIGHT);
}

static void add_sum_cells(const struct report *report, struct table *table,
                          const struct estimate *sum, bool is_main) {
    table_cell(table, STYLE_PLAIN, "%s", amount_text(report, sum->amount).text);
    table_cell(table, STYLE_PLAIN, "%s", share_text(report, sum->amount).text);
    if (is_main && shows_intervals(&report->selection->measure))
        table_cell(table, STYLE_DIM, "%s", sum->amount ? interval_text(report, sum).text : "");
}

static void print_rows_as_table(const struct report *report, const struct row *rows, size_t count) {
    const char *label = report->options->naming.group_label;
    bool by_cum = report->options->by_cum && !label;
    struct table table = {0};
    add_sum_columns(report, &table, "flat", !by_cum);
    if (!label)
        add_sum_columns(report, &table, "cum", by_cum);
    table_column(&table, label ? label : "function", ALIGN_LEFT);
    for (const struct row *row = rows; row < rows + count; row++) {
        add_sum_cells(report, &table, &row->flat, !by_cum);
        if (!label)
            add_sum_cells(report, &table, &row->cum, by_cum);
        table_cell(&table, STYLE_BOLD, "%s%s", row->name, recycled_mark(row->is_recycled));
        table_callers(&table, &row->callers);
    }
    table_print(&table, report->out);
}

static void report_rows(const struct report *report) {
    const struct top_question *options = report->options;
    bool is_grouped = options->naming.group_label, by_cum = options->by_cum && !is_grouped;
    row_list rows = report->answer->rows;
    // Functions that only call others are clutter in a table, unless they were asked for.
    bool lists_callers = !is_grouped && (by_cum || report->form.json || options->naming.raw);
    while (!lists_callers && rows.count && rows.items[rows.count - 1].flat.amount == 0)
        rows.count--;
    size_t count = rows_to_show(report->form.limit, report->form.json, rows.count);
    if (report->form.json) {
        print_rows_as_json(report, rows.items, count);
    } else {
        start_text(report, count);
        if (count)
            print_rows_as_table(report, rows.items, count);
        print_rows_left_out(report->out, rows.count - count, "row");
        bool has_recycled = false;
        for (size_t i = 0; i < count; i++)
            has_recycled |= rows.items[i].is_recycled;
        if (has_recycled)
            explain_recycled(report->out, false);
    }
}

static json_t *json_trace(const struct report *report, const struct trace *trace) {
    struct named_stack stack = namer_stack(report->answer->namer, trace->sample);
    json_t *names = json_array(), *entry = json_pack("{s:I}", "value", trace->sum.amount);
    for (size_t i = 0; i < stack.count; i++)
        json_array_append_new(names, json_text(namer_text(report->answer->namer, stack.names[i])));
    json_set_interval(entry, "low", "high",
                      estimate_interval(&trace->sum, &report->selection->measure));
    json_object_set_new(entry, "stack", names);
    return entry;
}

static void print_trace(const struct report *report, const struct trace *trace) {
    FILE *out = report->out;
    set_style(out, STYLE_BOLD);
    fputs(amount_text(report, trace->sum.amount).text, out);
    set_style(out, STYLE_PLAIN);
    fprintf(out, "  %s", share_text(report, trace->sum.amount).text);
    if (shows_intervals(&report->selection->measure))
        fprintf(out, "  (95%%: %s)", interval_text(report, &trace->sum).text);
    struct named_stack stack = namer_stack(report->answer->namer, trace->sample);
    for (size_t i = 0; i < stack.count; i++) {
        fputs("\n    ", out);
        print_text(out, namer_text(report->answer->namer, stack.names[i]));
    }
    fputs("\n\n", out);
}

static void report_traces(const struct report *report) {
    trace_list traces = report->answer->traces;
    size_t count = rows_to_show(report->form.limit, report->form.json, traces.count);
    if (report->form.json) {
        json_t *document = start_json(report), *list = json_array();
        for (size_t i = 0; i < count; i++)
            json_array_append_new(list, json_trace(report, &traces.items[i]));
        json_object_set_new(document, "traces", list);
        json_print(document, report->out);
    } else {
        start_text(report, count);
        for (size_t i = 0; i < count; i++)
            print_trace(report, &traces.items[i]);
        print_rows_left_out(report->out, traces.count - count, "stack");
    }
}

void print_top(const struct top_answer *answer, struct report_form form, FILE *out) {
    struct report report = {answer, answer->question, &answer->selection, form, out};
    if (answer->question->traces)
        report_traces(&report);
    else
        report_rows(&report);
}
