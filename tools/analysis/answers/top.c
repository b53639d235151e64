#include "tools/analysis/answers/top.h"

#include "tools/analysis/filter/age.h"
#include "tools/analysis/stats/ending.h"
#include "tools/analysis/stats/peak.h"
#include "tools/analysis/stats/runtime_notes.h"

bool find_top(struct top_answer *answer, struct profile *profile, const char *name,
              const struct top_question *question, struct failure *failure) {
    *answer = (struct top_answer){.question = question};
    struct selection *selection = &answer->selection;
    if (!selection_begin(selection, profile, name, question->type, failure))
        return false;
    if (is_live_heap(&selection->measure)) {
        struct residence residence = residence_of(profile);
        caveats_set_coverage(&selection->caveats, coverage_of(&residence));
        if (is_ending(profile))
            caveats_note(&selection->caveats, ENDING_NOTE);
        mention_past_peak(&selection->caveats, profile, &question->naming);
        add_runtime_notes(&selection->caveats, profile);
    }
    struct failure cause;
    if ((question->least_age_ns || question->has_most_age) &&
        !filter_by_age(profile, &selection->measure, question->least_age_ns,
                       question->has_most_age ? question->most_age_ns : UINT64_MAX, &cause))
        return fail(failure, "%s: %s", name, cause.text);
    if (!selection_filter(selection, profile, &question->filter, failure))
        return false;

    struct naming naming = question->naming;
    naming.extensions = question->traces;
    answer->namer = namer_new(profile, &naming);
    if (question->traces)
        find_traces(&selection->measure, answer->namer, &answer->traces);
    else
        find_rows(&selection->measure, answer->namer,
                  question->by_cum && !naming.group_label ? ORDER_BY_CUM : ORDER_BY_FLAT,
                  &answer->rows);
    return true;
}

void top_answer_end(struct top_answer *answer) {
    free(answer->rows.items);
    free(answer->traces.items);
    namer_free(answer->namer);
    selection_end(&answer->selection);
}
