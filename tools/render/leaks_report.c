#include "tools/render/leaks_report.h"

#include "tools/base/message.h"
#include "tools/render/holders_report.h"
#include "tools/render/report_parts.h"
#include "tools/render/stack_rows.h"

static struct measure live_bytes_of(const struct leaks_output *output,
                                    const struct studied_dump *dump) {
    return choose_measure_or_die(dump->profile, dump->name, output->type);
}

// Fills the chains of the rows whose verdict is about this dump. Where one stack earned a verdict,
// the chain is that stack's, since the row's heaviest may well be innocent.
static void find_chains_in(const struct leaks_output *output, size_t number, size_t count,
                           struct chain *chains) {
    const struct studied_dump *dump = &output->dumps.items[number];
    const struct leak_row *rows = output->report->rows.items;
    json_t *row_numbers = json_object();
    for (size_t i = 0; i < count; i++)
        if (rows[i].dump == number)
            json_object_set_new_nocheck(row_numbers, rows[i].name, json_integer((json_int_t)i));
    struct measure measure = live_bytes_of(output, dump);
    struct callers *callers = callers_new(namer_count(dump->namer));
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
    struct chain *chains = calloc(count + 1, sizeof *chains);
    for (size_t number = 0; number < output->dumps.count; number++)
        if (output->dumps.items[number].profile)
            find_chains_in(output, number, count, chains);
    return chains;
}

// The stacks of the first `count` rows, or NULL unless the rows are traces.
static json_t *find_stacks(const struct leaks_output *output, size_t count) {
    if (!output->naming->traces)
        return NULL;
    json_t *stacks = json_object();
    for (size_t i = 0; i < count; i++)
        json_object_set_new(stacks, output->report->rows.items[i].name, json_null());
    ARRAY_EACH (dump, output->dumps)
        if (dump->profile)
            find_stacks_of_rows(stacks, dump->profile, dump->namer);
    return stacks;
}

// What a scan found of each of the first `count` rows, or null where its dump has no holders.
static json_t *find_holdings(const struct leaks_output *output, size_t count) {
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, json_null());
    for (size_t number = 0; number < output->dumps.count; number++) {
        const struct studied_dump *dump = &output->dumps.items[number];
        if (!dump->profile || !has_holder_labels(dump->profile))
            continue;
        struct measure measure = live_bytes_of(output, dump);
        struct holdings holdings;
        if (!holdings_find(&holdings, &measure, dump->namer))
            die("out of memory");
        for (size_t i = 0; i < count; i++) {
            const struct leak_row *row = &output->report->rows.items[i];
            const struct holding *holding =
                row->dump == number ? holding_of(&holdings, row->name) : NULL;
            if (holding)
                json_array_set_new(list, i, json_holding(holding));
        }
        holdings_end(&holdings);
    }
    return list;
}

// Of a steady row, only a loss is worth a line.
static void remark_on_holding(struct table *table, const struct leak_row *row,
                              const json_t *holding) {
    const char *summary = json_string_value(json_object_get(holding, "summary"));
    if (!summary ||
        (row->verdict == VERDICT_STEADY && !json_integer_value(json_object_get(holding, "lost"))))
        return;
    bool grows_held = row->verdict == VERDICT_LEAK && strncmp(summary, "held", strlen("held")) == 0;
    for (size_t column = 1; column < table->columns.count; column++)
        table_cell(table, STYLE_PLAIN, "%s", "");
    table_cell(table, STYLE_PLAIN, "  %s%s", grows_held ? "growing and " : "", summary);
}

static void print_summary(const struct leaks_output *output, FILE *out) {
    const struct leak_report *report = output->report;
    ARRAY_EACH (dump, output->dumps) {
        if (dump->profile && report->process_count == 1) {
            struct measure measure = live_bytes_of(output, dump);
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
    print_caveats(&output->caveats, out);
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

static void print_rows(const struct leaks_output *output, size_t count, FILE *out) {
    static const enum style STYLES[] = {[VERDICT_LEAK] = STYLE_RED,
                                        [VERDICT_UNCLEAR] = STYLE_YELLOW,
                                        [VERDICT_STEADY] = STYLE_GREEN};
    struct chain *chains = find_chains(output, count);
    json_t *stacks = find_stacks(output, count), *reasons = json_object();
    json_t *holdings = find_holdings(output, count);
    struct table table = {0};
    table_column(&table, "verdict", ALIGN_LEFT);
    table_column(&table, "why", ALIGN_RIGHT);
    table_column(&table, "per hour", ALIGN_RIGHT);
    table_column(&table, "live", ALIGN_RIGHT);
    table_column(&table, row_title(output->naming), ALIGN_LEFT);
    for (size_t i = 0; i < count; i++) {
        const struct leak_row *row = &output->report->rows.items[i];
        table_cell(&table, STYLES[row->verdict], "%s", leak_verdict_name(row->verdict));
        table_cell(&table, STYLE_DIM, "[%lld]", number_reason(reasons, row->reason));
        table_cell(&table, STYLE_PLAIN, "%s",
                   row->bytes_per_hour ? human_change(row->bytes_per_hour, "bytes").text : "");
        table_cell(&table, STYLE_PLAIN, "%s", human_bytes(row->live_bytes).text);
        if (stacks) {
            table_stack(&table, STYLE_BOLD, json_object_get(stacks, row->name));
        } else {
            table_cell(&table, STYLE_BOLD, "%s", row->name);
            table_callers(&table, &chains[i]);
        }
        remark_on_holding(&table, row, json_array_get(holdings, i));
    }
    json_decref(holdings);
    table_print(&table, out);
    print_rows_left_out(out, output->report->rows.count - count, "row");
    print_reasons(reasons, out);
    json_decref(reasons);
    json_decref(stacks);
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
    ARRAY_EACH (note, report->notes) {
        fputc('\n', out);
        print_paragraph(out, *note, 0);
    }
}

static json_t *json_rows(const struct leaks_output *output) {
    size_t count = rows_to_show(output->limit, true, output->report->rows.count);
    struct chain *chains = find_chains(output, count);
    json_t *stacks = find_stacks(output, count), *rows = json_array();
    json_t *holdings = find_holdings(output, count);
    for (size_t i = 0; i < count; i++) {
        const struct leak_row *row = &output->report->rows.items[i];
        json_t *entry = json_pack("{s:o, s:s, s:o, s:o, s:s}", "name", json_text(row->name),
                                  "verdict", leak_verdict_name(row->verdict), "bytes_per_hour",
                                  json_amount(row->bytes_per_hour), "live_bytes",
                                  json_amount(row->live_bytes), "reason", row->reason);
        if (stacks)
            json_set_stack(entry, json_object_get(stacks, row->name));
        else
            json_object_set_new(entry, "callers", json_callers(&chains[i]));
        json_object_set(entry, "holding", json_array_get(holdings, i));
        json_array_append_new(rows, entry);
    }
    json_decref(holdings);
    json_decref(stacks);
    free(chains);
    return rows;
}

json_t *json_leaks(const struct leaks_output *output) {
    const struct leak_report *report = output->report;
    json_t *notes = json_array();
    ARRAY_EACH (note, report->notes)
        json_array_append_new(notes, json_string(*note));
    json_t *document =
        json_pack("{s:s, s:s, s:I, s:I, s:o, s:o}", "type", output->type, "unit", "bytes", "dumps",
                  (json_int_t)report->dump_count, "processes", (json_int_t)report->process_count,
                  "notes", notes, output->naming->traces ? "traces" : "rows", json_rows(output));
    json_add_caveats(document, &output->caveats);
    return document;
}
