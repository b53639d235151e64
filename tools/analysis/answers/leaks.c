#include "tools/analysis/answers/leaks.h"

#include "tools/analysis/stats/peak.h"
#include "tools/analysis/stats/recycling.h"
#include "tools/analysis/stats/runtime_notes.h"
#include "tools/base/memory.h"
#include "tools/base/message.h"

static void release(struct studied_dump *dump) {
    holdings_end(&dump->holdings);
    namer_free(dump->namer);
    profile_free(dump->profile);
    dump->namer = NULL;
    dump->profile = NULL;
}

// Takes the profile over. A directory may hold a peak beside its dumps, so one that is of no use is
// only left out, unless it is alone.
static bool study_dump(struct leaks_answer *answer, const struct loaded_moment *loaded,
                       bool is_alone, filter_set *idle_filters, struct failure *failure) {
    struct studied_dump dump = {loaded->name, residence_of(loaded->profile),
                                .profile = loaded->profile};
    filter_set idle;
    if (!filter_apply(dump.profile, &answer->question->filter, &idle, failure)) {
        release(&dump);
        return false;
    }
    dump.namer = namer_new(dump.profile, &answer->question->naming);
    const char *objection = leak_study_add_named(answer->study, dump.profile, dump.namer);
    if (objection) {
        release(&dump);
        if (is_alone)
            return fail(failure, "%s: it %s", dump.name, objection);
        say("%s: left out, because it %s", dump.name, objection);
        return true;
    }
    *idle_filters &= idle;
    caveats_add_warnings_for(&answer->caveats, dump.profile, answer->type);
    if (is_ending(dump.profile))
        caveats_warn(&answer->caveats, ENDING_WARNING);
    *APPEND(answer->dumps) = dump;
    for (size_t i = 0; i < answer->dumps.count; i++)
        if (answer->dumps.items[i].profile && !leak_study_is_latest(answer->study, i))
            release(&answer->dumps.items[i]);
    return true;
}

static bool study_series(struct leaks_answer *answer, struct series *series,
                         struct failure *failure) {
    filter_set idle_filters = ~0U;
    bool is_alone = series->moments.count == 1 && !series->moments.items[0].is_sum;
    for (struct loaded_moment loaded;;) {
        if (!series_next(series, &loaded, failure))
            return false;
        if (!loaded.profile)
            break;
        if (!study_dump(answer, &loaded, is_alone, &idle_filters, failure))
            return false;
    }
    if (!answer->dumps.count)
        return fail(failure, "none of the profiles is a dump of a live heap");
    mention_idle_filters(idle_filters,
                         answer->dumps.count == 1 ? answer->dumps.items[0].name : "any dump");
    return true;
}

static double unexplained_bytes(const struct coverage *coverage) {
    return coverage->resident_bytes - coverage->explained_bytes;
}

// Of several processes, that of the one which has most that no row shows.
static struct coverage worst_coverage(const struct leaks_answer *answer) {
    const struct studied_dump *dumps = answer->dumps.items;
    struct coverage worst = {0};
    for (size_t last = 0; last < answer->dumps.count; last++) {
        if (!leak_study_is_latest(answer->study, last))
            continue;
        struct coverage coverage = coverage_of_series(
            &dumps[leak_study_first_of(answer->study, last)].residence, &dumps[last].residence);
        if (coverage.is_known &&
            (!worst.is_known || unexplained_bytes(&coverage) > unexplained_bytes(&worst)))
            worst = coverage;
    }
    return worst;
}

// Fills in the details of the rows whose verdict is about this dump.
static void find_details_in(struct leaks_answer *answer, size_t number) {
    struct studied_dump *dump = &answer->dumps.items[number];
    const struct string_table *names = namer_pool(dump->namer);
    struct measure measure =
        measure_of(dump->profile, find_type_or_synonym(dump->profile, answer->type));
    if (has_holder_labels(dump->profile))
        holdings_find(&dump->holdings, &measure, dump->namer);
    const struct leak_row **rows =
        calloc(namer_count(dump->namer), sizeof(struct leak_row *)); // by name
    ARRAY_EACH (row, answer->report->rows)
        if (row->dump == number && string_table_find(names, row->name) != STRING_NONE)
            rows[string_table_find(names, row->name)] = row;

    profile_text recycled = recycled_key(dump->profile, dump->namer);
    struct {
        int64_t recycled, whole;
    } *sums = calloc(namer_count(dump->namer), sizeof *sums); // by name
    struct callers *callers = callers_new(namer_count(dump->namer));
    for (size_t sample = 0; sample < dump->profile->samples.count; sample++) {
        int64_t bytes = profile_values(dump->profile, sample)[measure.type].amount;
        struct named_stack stack =
            bytes ? namer_stack(dump->namer, sample) : (struct named_stack){0};
        const struct leak_row *row = stack.count ? rows[stack.names[0]] : NULL;
        if (row && (!row->stack || row->stack == leak_stack_of(dump->profile, sample)))
            callers_add(callers, stack, bytes);
        if (row) {
            sums[stack.names[0]].whole += bytes;
            sums[stack.names[0]].recycled +=
                is_recycled_sample(dump->profile, sample, recycled) ? bytes : 0;
        }
    }
    for (uint32_t name = 0; name < namer_count(dump->namer); name++)
        if (rows[name])
            answer->details[rows[name] - answer->report->rows.items] = (struct leak_detail){
                callers_chain(callers, name, names), holding_of(&dump->holdings, rows[name]->name),
                is_mostly_recycled(sums[name].recycled, sums[name].whole)};
    callers_free(callers);
    free(sums);
    free(rows);
}

bool find_leaks(struct leaks_answer *answer, struct series *series,
                const struct leaks_question *question, struct failure *failure) {
    *answer =
        (struct leaks_answer){question, question->type ?: "inuse_space", .study = leak_study_new()};
    leak_study_choose_type(answer->study, question->type);
    if (series->ending_note)
        caveats_note(&answer->caveats, series->ending_note);
    if (!study_series(answer, series, failure))
        return false;
    series_add_warnings(series, &answer->caveats);
    answer->report = leak_study_finish(answer->study);
    answer->details = calloc(answer->report->rows.count + 1, sizeof *answer->details);
    ARRAY_EACH (dump, answer->dumps) {
        if (!dump->profile)
            continue;
        find_details_in(answer, dump - answer->dumps.items);
        if (!question->type && dump == &answer->dumps.items[answer->dumps.count - 1]) {
            mention_past_peak(&answer->caveats, dump->profile, &question->naming);
            add_runtime_notes(&answer->caveats, dump->profile);
        }
        if (answer->report->process_count > 1)
            continue;
        // The only process's dump may tell of others that are missing from the study.
        warn_of_other_processes(dump->profile, dump->name, 0);
        caveats_add_warnings_of(&answer->caveats, dump->profile);
    }
    if (!question->type)
        caveats_set_coverage(&answer->caveats, worst_coverage(answer));
    if (answer->report->rows.count)
        caveats_drop_nothing_sampled(&answer->caveats);
    return true;
}

void leaks_answer_end(struct leaks_answer *answer) {
    ARRAY_EACH (dump, answer->dumps)
        release(dump);
    free(answer->dumps.items);
    free(answer->details);
    caveats_end(&answer->caveats);
    leak_study_free(answer->study);
}
