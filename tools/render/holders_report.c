#include "tools/render/holders_report.h"

#include "dump/profile/holder_labels.h"
#include "tools/analysis/stats/facts.h"
#include "tools/analysis/stats/rows.h"
#include "tools/base/memory.h"
#include "tools/render/report_parts.h"

#include <sys/param.h>

// Stale pointers give most rows a few small holders, which a line leaves out.
#define NOTABLE_SHARE 0.1
// So many times the rate has at least one sample 95% of the time.
#define UNSEEN_RATES 3
enum { MOST_NAMED_HOLDERS = 2, FUNCTION_WIDTH = 48 };

struct phrase {
    int64_t amount;
    char *text;
};

// A reason loses its brackets.
static char *reason_text(const char *state, const char *reason) {
    reason += *reason == '[';
    return format_text("%s%s%.*s", state, *reason ? ": " : "", (int)strcspn(reason, "]"), reason);
}

static char *holder_text(const struct holder *holder) {
    if (holder->root[0] == '[')
        return reason_text(HELD_HELD, holder->root);
    if (holder->size)
        return format_text("held by %s (%s)%s%s", holder->root, holder->size,
                           holder->chain ? " -> " : "", holder->chain ?: "");
    return format_text("%s %s%s%s", is_only_holder(holder) ? "held only by" : "held, likely by",
                       holder->root, holder->chain ? " -> " : "",
                       holder->chain ? holder->chain : "");
}

static char *loss_text(const struct holding *holding) {
    if (holding->lost_through)
        return format_text("lost through %s%s%s", holding->lost_through,
                           holding->lost_with ? ", with " : "", holding->lost_with ?: "");
    return format_text("lost%s", holding->lost_in_cycles > holding->lost / 2   ? ", in cycles"
                                 : holding->never_released > holding->lost / 2 ? ", never released"
                                                                               : "");
}

static int compare_phrases(const void *left, const void *right) {
    const struct phrase *a = left, *b = right;
    int by_amount = larger_first(a->amount, b->amount);
    return by_amount ? by_amount : strcmp(a->text, b->text);
}

static void print_share(FILE *out, int64_t amount, int64_t whole) {
    double percent = 100.0 * (double)amount / (double)whole;
    if (percent < 1)
        fputs(" (under 1%)", out);
    else if (amount < whole)
        fprintf(out, " (%.0f%%)", percent > 99 ? 99 : percent);
}

char *holding_text(const struct holding *holding) {
    struct phrase phrases[2 + MOST_NAMED_HOLDERS];
    size_t count = 0, size;
    double notable = NOTABLE_SHARE * (double)holding->live;
    if (holding->lost)
        phrases[count++] = (struct phrase){holding->lost, loss_text(holding)};
    if ((double)holding->doubtful >= notable)
        phrases[count++] = (struct phrase){
            holding->doubtful,
            reason_text(HELD_DOUBTFUL, holding->doubts.count ? holding->doubts.items->root : "")};
    for (size_t i = 0; i < MOST_NAMED_HOLDERS && i < holding->holders.count; i++) {
        const struct holder *holder = &holding->holders.items[i];
        if ((double)holder->amount >= notable || (i == 0 && holding->held > holding->live / 2))
            phrases[count++] = (struct phrase){holder->amount, holder_text(holder)};
    }
    qsort(phrases, count, sizeof *phrases, compare_phrases);
    char *text = NULL;
    FILE *out = open_memstream(&text, &size);
    for (size_t i = 0; i < count; i++) {
        fprintf(out, "%s%s", i ? "; " : "", phrases[i].text);
        print_share(out, phrases[i].amount, holding->live);
        free(phrases[i].text);
    }
    close_memory_stream(out);
    return text;
}

json_t *json_holding(const struct holding *holding) {
    json_t *holders = json_array(), *doubts = json_array();
    ARRAY_EACH (holder, holding->holders)
        json_array_append_new(
            holders, json_pack("{s:o, s:o, s:I, s:o, s:b, s:o}", "root", json_text(holder->root),
                               "size", json_text(holder->size), "bytes", holder->amount, "chain",
                               json_text(holder->chain), "only", is_only_holder(holder), "also",
                               json_text(holder->also)));
    ARRAY_EACH (doubt, holding->doubts)
        json_array_append_new(doubts, json_pack("{s:o, s:I}", "reason", json_text(doubt->root),
                                                "bytes", doubt->amount));
    const char *mostly = holding->lost >= MAX(holding->doubtful, holding->held) ? HELD_LOST
                         : holding->doubtful > holding->held                    ? HELD_DOUBTFUL
                                                                                : HELD_HELD;
    char *summary = holding_text(holding);
    json_t *object =
        json_pack("{s:s, s:o, s:I, s:I, s:I, s:I, s:I, s:o, s:o}", "mostly", mostly, "summary",
                  json_text(summary), "live", holding->live, "lost", holding->lost,
                  "lost_in_cycles", holding->lost_in_cycles, "doubtful", holding->doubtful, "held",
                  holding->held, "holders", holders, "doubts", doubts);
    json_object_set_new(object, "never_released", json_integer(holding->never_released));
    free(summary);
    return object;
}

static json_t *json_rows(const struct holders_answer *answer, size_t count) {
    json_t *rows = json_array();
    for (size_t i = 0; i < count && i < answer->rows.count; i++) {
        const struct row *row = &answer->rows.items[i];
        json_t *entry = json_pack("{s:o}", "name", json_text(row->name));
        json_object_update_new(entry, json_holding(holding_of(&answer->holdings, row->name)));
        json_set_interval(entry, "low", "high",
                          estimate_interval(&row->flat, &answer->selection.measure));
        json_object_set_new(entry, "recycled", json_boolean(row->is_recycled));
        json_object_set_new(entry, "callers", json_callers(&row->callers));
        json_array_append_new(rows, entry);
    }
    return rows;
}

json_t *json_holder_rows(const struct holders_answer *answer) {
    return json_rows(answer, answer->rows.count);
}

static void print_json(const struct holders_answer *answer, size_t count, FILE *out) {
    const struct holdings *sums = &answer->holdings;
    json_t *document = json_heading(&answer->selection);
    json_object_update_new(
        document,
        json_pack("{s:I, s:I, s:I, s:o, s:o, s:o}", "lost", sums->lost, "doubtful", sums->doubtful,
                  "held", sums->held, "passes",
                  json_amount(number_fact(answer->selection.measure.profile, FACT_SCAN_PASSES)),
                  "objects",
                  json_amount(number_fact(answer->selection.measure.profile, FACT_SCAN_OBJECTS)),
                  "rows", json_rows(answer, count)));
    json_print(document, out);
}

static void add_row(struct table *table, const struct row *row, const struct holding *holding) {
    char *function =
        row->callers.count ? format_text("%s <- %s", row->name, row->callers.names[0]) : NULL;
    bool has_room = function && strlen(function) <= FUNCTION_WIDTH;
    char *finding = holding_text(holding);
    table_cell(table, STYLE_PLAIN, "%s", human_bytes((double)holding->live).text);
    table_cell(table, STYLE_BOLD, "%s%s", has_room ? function : row->name,
               recycled_mark(row->is_recycled));
    table_cell(table, holding->lost > holding->live / 2 ? STYLE_RED : STYLE_PLAIN, "%s", finding);
    free(finding);
    free(function);
}

static void print_table(const struct holders_answer *answer, size_t count, FILE *out) {
    const struct holdings *sums = &answer->holdings;
    fprintf(out, "%s lost, %s doubtful, %s held\n", human_bytes((double)sums->lost).text,
            human_bytes((double)sums->doubtful).text, human_bytes((double)sums->held).text);
    if (!sums->lost && answer->selection.measure.rate > 0)
        fprintf(out, "At this sampling rate, a loss of under %s can go unseen.\n",
                human_bytes(UNSEEN_RATES * answer->selection.measure.rate).text);
    fputc('\n', out);
    if (!count) {
        fputs("Nothing to show.\n", out);
        return;
    }
    struct table table = {0};
    table_column(&table, "live", ALIGN_RIGHT);
    table_column(&table, "function", ALIGN_LEFT);
    table_column(&table, "lost, or held by", ALIGN_LEFT);
    int64_t lost_left_out = 0;
    bool has_recycled = false;
    for (size_t i = 0; i < answer->rows.count; i++) {
        const struct holding *holding = holding_of(sums, answer->rows.items[i].name);
        has_recycled |= i < count && answer->rows.items[i].is_recycled;
        if (i < count)
            add_row(&table, &answer->rows.items[i], holding);
        else
            lost_left_out += holding->lost;
    }
    table_print(&table, out);
    print_rows_left_out(out, answer->rows.count - count, "row");
    if (lost_left_out)
        fprintf(out, "(%s of what is lost is in those; --tagfocus held=lost shows only that)\n",
                human_bytes((double)lost_left_out).text);
    if (has_recycled)
        explain_recycled(out, true);
}

void print_holders(const struct holders_answer *answer, struct report_form form, FILE *out) {
    size_t count = rows_to_show(form.limit, form.json, answer->rows.count);
    if (form.json) {
        print_json(answer, count, out);
    } else {
        print_heading(out, &answer->selection);
        print_table(answer, count, out);
    }
}
