#include "tools/reports/leaks_report.h"

#include "tools/output/message.h"
#include "tools/reports/report_parts.h"

static struct measure live_bytes_of(const struct studied_dump *dump) {
    return choose_measure_or_die(dump->profile, dump->name, "inuse_space");
}

// Fills the chains of the rows whose verdict is about this dump. Where one stack earned a verdict,
// the chain is that stack's, since the row's heaviest may well be innocent.
static void find_chains_in(const struct leaks_output *output, size_t number, size_t count,
                           struct chain *chains) {
    const struct studied_dump *dump = &output->dumps.items[number];
    const struct leak_row *rows = output->report->rows.items;
    json_t *row_numbers = or_die(json_object());
    for (size_t i = 0; i < count; i++)
        if (rows[i].dump == number)
            json_object_set_new_nocheck(row_numbers, rows[i].name, json_integer((json_int_t)i));
    struct measure measure = live_bytes_of(dump);
    struct callers *callers = or_die(callers_new(namer_count(dump->namer)));
    for (size_t sample = 0; sample < dump->profile->samples.count; sample++) {
        int64_t bytes = profile_values(dump->profile, sample)[measure.type].amount;
        const char *name = bytes ? namer_row(dump->namer, sample) : NULL;
        const json_t *found = name ? json_object_get(row_numbers, name) : NULL;
        uint64_t stack = found ? rows[json_integer_value(found)].stack : 0;
        if (found && (!stack || stack == leak_stack_of(dump->profile, sample)) &&
            !callers_add(callers, namer_stack(dump->namer, sample), bytes))
            die("out of memory");
    }
    for (uint32_t name = 0; name < namer_count(dump->namer); name++) {
        const json_t *found = json_object_get(row_numbers, namer_text(dump->namer, name));
        if (found)
            chains[json_integer_value(found)] =
                callers_chain(callers, name, namer_pool(dump->namer));
    }
    callers_free(callers);
    json_decref(row_numbers);
}

// One for each of the first `count` rows. The caller frees them.
static struct chain *find_chains(const struct leaks_output *output, size_t count) {
    struct chain *chains = or_die(calloc(count + 1, sizeof *chains));
    for (size_t number = 0; number < output->dumps.count; number++)
        if (output->dumps.items[number].profile)
            find_chains_in(output, number, count, chains);
    return chains;
}

static void print_summary(const struct leaks_output *output, FILE *out) {
    const struct leak_report *report = output->report;
    ARRAY_EACH (dump, output->dumps) {
        if (dump->profile && report->process_count == 1) {
            struct measure measure = live_bytes_of(dump);
            print_origin(out, &measure, dump->name);
        }
    }
    size_t counts[VERDICT_STEADY + 1] = {0};
    ARRAY_EACH (row, report->rows)
        counts[row->verdict]++;
    fprintf(out, "%zu dump%s", report->dump_count, report->dump_count == 1 ? "" : "s");
    if (report->process_count > 1)
        fprintf(out, " of %zu processes", report->process_count);
    fprintf(out, ": %zu leak%s, %zu unclear, %zu steady\n", counts[VERDICT_LEAK],
            counts[VERDICT_LEAK] == 1 ? "" : "s", counts[VERDICT_UNCLEAR], counts[VERDICT_STEADY]);
    for (size_t i = 0; i < json_array_size(output->warnings); i++)
        print_warning(out, json_string_value(json_array_get(output->warnings, i)));
}

static void print_rows(const struct leaks_output *output, size_t count, FILE *out) {
    static const enum style STYLES[] = {[VERDICT_LEAK] = STYLE_RED,
                                        [VERDICT_UNCLEAR] = STYLE_YELLOW,
                                        [VERDICT_STEADY] = STYLE_GREEN};
    struct chain *chains = find_chains(output, count);
    struct table table = {0};
    table_column(&table, "verdict", ALIGN_LEFT);
    table_column(&table, "per hour", ALIGN_RIGHT);
    table_column(&table, "live", ALIGN_RIGHT);
    table_column(&table, output->group_label ? output->group_label : "function", ALIGN_LEFT);
    for (size_t i = 0; i < count; i++) {
        const struct leak_row *row = &output->report->rows.items[i];
        table_cell(&table, STYLES[row->verdict], "%s", leak_verdict_name(row->verdict));
        table_cell(&table, STYLE_PLAIN, "%s",
                   row->bytes_per_hour ? human_change(row->bytes_per_hour, "bytes").text : "");
        table_cell(&table, STYLE_PLAIN, "%s", human_bytes(row->live_bytes).text);
        table_cell(&table, STYLE_BOLD, "%s", row->name);
        table_callers(&table, &chains[i]);
        table_remark(&table, row->reason);
    }
    table_print(&table, out);
    free(chains);
}

void print_leaks(const struct leaks_output *output, FILE *out) {
    const struct leak_report *report = output->report;
    size_t count = rows_to_show(output->limit, false, report->rows.count);
    // Rows with nothing live come last, and are clutter unless they were asked for.
    while (!output->limit.is_given && count > 1 && report->rows.items[count - 1].live_bytes == 0)
        count--;
    print_summary(output, out);
    fputs(count ? "\n" : "\nNothing to show.\n", out);
    if (!count)
        return;
    print_rows(output, count, out);
    print_rows_left_out(out, report->rows.count - count, "row");
    ARRAY_EACH (note, report->notes) {
        fputc('\n', out);
        print_paragraph(out, *note, 0);
    }
}

json_t *json_leaks(const struct leaks_output *output) {
    const struct leak_report *report = output->report;
    size_t count = rows_to_show(output->limit, true, report->rows.count);
    struct chain *chains = find_chains(output, count);
    json_t *rows = json_array(), *notes = json_array();
    for (size_t i = 0; i < count; i++) {
        const struct leak_row *row = &report->rows.items[i];
        json_array_append_new(
            rows, or_die(json_pack("{s:o, s:s, s:o, s:o, s:s, s:o}", "name", json_text(row->name),
                                   "verdict", leak_verdict_name(row->verdict), "bytes_per_hour",
                                   json_amount(row->bytes_per_hour), "live_bytes",
                                   json_amount(row->live_bytes), "reason", row->reason, "callers",
                                   json_callers(&chains[i]))));
    }
    free(chains);
    ARRAY_EACH (note, report->notes)
        json_array_append_new(notes, json_string(*note));
    return json_pack("{s:s, s:s, s:I, s:I, s:O, s:o, s:o}", "type", "inuse_space", "unit", "bytes",
                     "dumps", (json_int_t)report->dump_count, "processes",
                     (json_int_t)report->process_count, "warnings", output->warnings, "notes",
                     notes, "rows", rows);
}
