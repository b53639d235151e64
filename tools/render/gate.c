#include "tools/render/gate.h"

#include "tools/analysis/stats/facts.h"
#include "tools/base/human.h"

#include <math.h>

enum { MOST_ROWS_NAMED = 10 }; // in messages; the report has them all

static bool has_limit(const struct gate *gate) {
    return gate->total.is_given || gate->row.is_given;
}

static bool was_unsampled(const struct measure *measure) {
    return measure->kind.family == FAMILY_HEAP && profile_fact(measure->profile, FACT_UNSAMPLED);
}

bool gate_check(const struct gate *gate, const struct diff_report *report,
                struct failure *failure) {
    const struct measure *measures = report->answer->measures;
    if (!has_limit(gate))
        return true;
    for (int i = 0; i < 2; i++)
        if (was_unsampled(&measures[i]) && measures[i].profile->period == 0)
            return fail(failure, "%s: was taken at rate 0, so a gate could see no growth",
                        report->answer->names[i]);
    if (report->answer->comparison.is_paired && was_unsampled(&measures[1]) &&
        !was_unsampled(&measures[0]))
        return fail(failure,
                    "%s: the rate was 0 for a time since %s, so a gate could miss any growth",
                    report->answer->names[1], report->answer->names[0]);
    if (isnan(report->answer->comparison.total.interval.low))
        return fail(
            failure,
            "%s: %s needs an interval, and only heap profiles that are not sampled peaks have one",
            report->answer->names[measures[0].has_intervals],
            gate->total.is_given ? "--fail-over" : "--fail-row-over");
    return true;
}

static bool is_over(struct gate_limit limit, const struct change *change) {
    return limit.is_given && change->least_growth > (double)limit.amount;
}

static bool has_tripped(const struct gate *gate, const struct comparison *comparison) {
    bool is_tripped = is_over(gate->total, &comparison->total);
    ARRAY_EACH (row, comparison->rows)
        is_tripped |= is_over(gate->row, row);
    return is_tripped;
}

// The least growth that would likely show in any row, even the noisiest, or in a row that is new.
static double detectable_in_rows(const struct comparison *comparison) {
    double detectable = comparison->detectable_in_new_row;
    ARRAY_EACH (row, comparison->rows)
        detectable = fmax(detectable, row->detectable);
    return detectable;
}

static bool is_too_fine(struct gate_limit limit, double detectable) {
    return limit.is_given && (double)limit.amount < detectable;
}

static json_t *json_limit(struct gate_limit limit) {
    return limit.is_given ? json_amount((double)limit.amount) : json_null();
}

void json_add_gate(json_t *document, const struct gate *gate, const struct diff_report *report) {
    const struct comparison *comparison = &report->answer->comparison;
    if (!has_limit(gate))
        return;
    json_t *rows_over = json_array();
    ARRAY_EACH (row, comparison->rows)
        if (is_over(gate->row, row))
            json_array_append_new(rows_over, json_text(diff_row_name(report, row)));
    bool is_fine = is_too_fine(gate->total, comparison->total.detectable) ||
                   is_too_fine(gate->row, detectable_in_rows(comparison));
    json_object_set_new(document, "gate",
                        json_pack("{s:o, s:o, s:b, s:o, s:b}", "limit", json_limit(gate->total),
                                  "row_limit", json_limit(gate->row), "tripped",
                                  has_tripped(gate, comparison), "rows_over", rows_over, "too_fine",
                                  is_fine));
}

static void say_over(const char *what, const struct change *change, struct gate_limit limit,
                     const char *unit) {
    say("%s grew by at least %s, which is over the limit of %s", what,
        human_amount(change->least_growth, unit).text,
        human_amount((double)limit.amount, unit).text);
}

static void say_what_tripped(const struct gate *gate, const struct diff_report *report) {
    const char *unit = report->answer->measures[1].unit;
    if (is_over(gate->total, &report->answer->comparison.total))
        say_over("the total", &report->answer->comparison.total, gate->total, unit);
    size_t count = 0;
    ARRAY_EACH (row, report->answer->comparison.rows)
        if (is_over(gate->row, row) && count++ < MOST_ROWS_NAMED)
            say_over(diff_row_name(report, row), row, gate->row, unit);
    if (count > MOST_ROWS_NAMED)
        say("so did %zu more rows", count - MOST_ROWS_NAMED);
}

static bool mention_if_too_fine(const char *flag, struct gate_limit limit, double detectable,
                                const char *unit) {
    if (!is_too_fine(limit, detectable))
        return false;
    say("%s %s is finer than the sampling can show: growth of less than %s may pass. Raise the "
        "limit, or sample at a finer rate",
        flag, human_amount((double)limit.amount, unit).text, human_amount(detectable, unit).text);
    return true;
}

// Returns whether a gate that passed could have missed growth over its limit.
static bool mention_blind_spots(const struct gate *gate, const struct diff_report *report) {
    const struct comparison *comparison = &report->answer->comparison;
    const struct measure *after = &report->answer->measures[1];
    bool is_blind =
        mention_if_too_fine("--fail-over", gate->total, comparison->total.detectable, after->unit);
    is_blind |= mention_if_too_fine("--fail-row-over", gate->row, detectable_in_rows(comparison),
                                    after->unit);
    if (after->kind.family == FAMILY_HEAP && misses_allocations(after->profile)) {
        say("%s lacks some allocations, which the gate cannot see", report->answer->names[1]);
        is_blind = true;
    }
    return is_blind;
}

enum exit_status gate_conclude(const struct gate *gate, const struct diff_report *report) {
    if (has_tripped(gate, &report->answer->comparison)) {
        say_what_tripped(gate, report);
        return EXIT_GATE;
    }
    for (int i = 0; has_limit(gate) && i < 2; i++) {
        if (!profile_fact(report->answer->measures[i].profile, FACT_LEFT_OUT))
            continue;
        say("%s: some files or processes could not be read, so the gate cannot pass",
            report->answer->names[i]);
        return EXIT_ERROR;
    }
    bool is_blind = has_limit(gate) && mention_blind_spots(gate, report);
    return gate->is_strict && (is_blind || report->answer->has_idle_filter) ? EXIT_ERROR : EXIT_OK;
}
