#include "tools/render/top_report.h"

#include "tools/analysis/filter/age.h"
#include "tools/analysis/stats/ending.h"
#include "tools/analysis/stats/rows.h"
#include "tools/base/message.h"
#include "tools/render/caveats.h"
#include "tools/render/report_parts.h"
#include "tools/source/load.h"

struct report {
    const struct top_options *options;
    const char *name;
    struct measure measure;
    struct namer *namer;
    struct estimate total;
    int64_t whole;       // before filtering
    int64_t pprof_total; // before filtering, with every value taken as positive
    struct caveats caveats;
    FILE *out;
};

// --raw promises the figures of `go tool pprof -top`, whose shares ignore the filters.
static int64_t base_of_shares(const struct report *report) {
    return report->options->naming.raw ? report->pprof_total : report->total.amount;
}

static struct human amount_text(const struct report *report, int64_t amount) {
    return human_amount((double)amount, report->measure.unit);
}

static struct human share_text(const struct report *report, int64_t amount) {
    return human_share((double)amount, (double)base_of_shares(report));
}

static struct human interval_text(const struct report *report, const struct estimate *estimate) {
    return human_interval(estimate_interval(estimate, &report->measure), report->measure.unit);
}

static json_t *start_json(const struct report *report) {
    json_t *document = json_heading(&report->measure, &report->total, report->whole);
    json_object_set_new(document, "total", json_integer(base_of_shares(report)));
    json_object_set_new(document, "selected_total", json_integer(report->total.amount));
    json_add_caveats(document, &report->caveats);
    return document;
}

static void start_text(const struct report *report, size_t count) {
    print_heading(report->out, &report->measure, report->name, &report->total, report->whole);
    print_caveats(&report->caveats, report->out);
    fputs(count ? "\n" : "\nNothing to show.\n", report->out);
}

static void print_rows_as_json(const struct report *report, const struct row *rows, size_t count) {
    json_t *document = start_json(report), *list = json_array();
    for (const struct row *row = rows; row < rows + count; row++) {
        json_t *entry = json_pack("{s:o, s:I, s:I}", "name", json_text(row->name), "flat",
                                  row->flat.amount, "cum", row->cum.amount);
        json_set_interval(entry, "low", "high", estimate_interval(&row->flat, &report->measure));
        json_set_interval(entry, "cum_low", "cum_high",
                          estimate_interval(&row->cum, &report->measure));
        json_object_set_new(entry, "callers", json_callers(&row->callers));
        json_array_append_new(list, entry);
    }
    json_object_set_new(document, "rows", list);
    json_print_or_die(document, report->out);
}

static void add_sum_columns(const struct report *report, struct table *table, const char *title,
                            bool is_main) {
    table_column(table, title, ALIGN_RIGHT);
    table_column(table, "share", ALIGN_RIGHT);
    if (is_main && shows_intervals(&report->measure))
        table_column(table, "95% interval", ALIGN_RIGHT);
}

static void add_sum_cells(const struct report *report, struct table *table,
                          const struct estimate *sum, bool is_main) {
    table_cell(table, STYLE_PLAIN, "%s", amount_text(report, sum->amount).text);
    table_cell(table, STYLE_PLAIN, "%s", share_text(report, sum->amount).text);
    if (is_main && shows_intervals(&report->measure))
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
        table_cell(&table, STYLE_BOLD, "%s", row->name);
        table_callers(&table, &row->callers);
    }
    table_print(&table, report->out);
}

static void report_rows(const struct report *report) {
    const struct top_options *options = report->options;
    bool is_grouped = options->naming.group_label, by_cum = options->by_cum && !is_grouped;
    row_list rows = {0};
    if (!find_rows(&report->measure, report->namer, by_cum ? ORDER_BY_CUM : ORDER_BY_FLAT, &rows))
        die("out of memory");
    // Functions that only call others are clutter in a table, unless they were asked for.
    bool lists_callers = !is_grouped && (by_cum || options->json || options->naming.raw);
    while (!lists_callers && rows.count && rows.items[rows.count - 1].flat.amount == 0)
        rows.count--;
    size_t count = rows_to_show(options->limit, options->json, rows.count);
    if (options->json) {
        print_rows_as_json(report, rows.items, count);
    } else {
        start_text(report, count);
        if (count)
            print_rows_as_table(report, rows.items, count);
        print_rows_left_out(report->out, rows.count - count, "row");
    }
    free(rows.items);
}

static json_t *json_trace(const struct report *report, const struct trace *trace) {
    struct named_stack stack = namer_stack(report->namer, trace->sample);
    json_t *names = json_array(), *entry = json_pack("{s:I}", "value", trace->sum.amount);
    for (size_t i = 0; i < stack.count; i++)
        json_array_append_new(names, json_text(namer_text(report->namer, stack.names[i])));
    json_set_interval(entry, "low", "high", estimate_interval(&trace->sum, &report->measure));
    json_object_set_new(entry, "stack", names);
    return entry;
}

static void print_trace(const struct report *report, const struct trace *trace) {
    FILE *out = report->out;
    set_style(out, STYLE_BOLD);
    fputs(amount_text(report, trace->sum.amount).text, out);
    set_style(out, STYLE_PLAIN);
    fprintf(out, "  %s", share_text(report, trace->sum.amount).text);
    if (shows_intervals(&report->measure))
        fprintf(out, "  (95%%: %s)", interval_text(report, &trace->sum).text);
    struct named_stack stack = namer_stack(report->namer, trace->sample);
    for (size_t i = 0; i < stack.count; i++) {
        fputs("\n    ", out);
        print_text(out, namer_text(report->namer, stack.names[i]));
    }
    fputs("\n\n", out);
}

static void report_traces(const struct report *report) {
    trace_list traces = {0};
    if (!find_traces(&report->measure, report->namer, &traces))
        die("out of memory");
    size_t count = rows_to_show(report->options->limit, report->options->json, traces.count);
    if (report->options->json) {
        json_t *document = start_json(report), *list = json_array();
        for (size_t i = 0; i < count; i++)
            json_array_append_new(list, json_trace(report, &traces.items[i]));
        json_object_set_new(document, "traces", list);
        json_print_or_die(document, report->out);
    } else {
        start_text(report, count);
        for (size_t i = 0; i < count; i++)
            print_trace(report, &traces.items[i]);
        print_rows_left_out(report->out, traces.count - count, "stack");
    }
    free(traces.items);
}

void top_report_or_die(struct profile *profile, const char *name, const struct top_options *options,
                       FILE *out) {
    struct report report = {.options = options, .name = name, .out = out};
    report.measure = choose_measure_or_die(profile, name, options->type);
    for (size_t sample = 0; sample < profile->samples.count; sample++) {
        int64_t amount = profile_values(profile, sample)[report.measure.type].amount;
        report.whole += amount;
        report.pprof_total += llabs(amount);
    }
    if (is_live_heap(&report.measure)) {
        struct residence residence = residence_of(profile);
        caveats_set_coverage(&report.caveats, coverage_of(&residence));
        if (is_ending(profile))
            caveats_note(&report.caveats, ENDING_NOTE);
    }
    struct failure failure;
    if ((options->least_age_ns || options->most_age_ns != UINT64_MAX) &&
        !filter_by_age(profile, &report.measure, options->least_age_ns, options->most_age_ns,
                       &failure))
        die("%s: %s", name, failure.text);
    filter_or_die(profile, name, &options->filter);
    report.total = estimate_total(&report.measure);
    struct naming naming = options->naming;
    naming.extensions = options->traces;
    report.namer = namer_new(profile, &naming);
    if (options->traces)
        report_traces(&report);
    else
        report_rows(&report);
    namer_free(report.namer);
    caveats_end(&report.caveats);
}
