#include "tools/analysis/answers/diff.h"

#include <math.h>

#define LIKE_LENGTHS 0.05 // recordings that differ by less than this share count as equally long

static void note_what_is_unseen(struct profile *const profiles[2], struct caveats *caveats) {
    struct residence before = residence_of(profiles[0]), after = residence_of(profiles[1]);
    caveats_set_coverage(caveats, coverage_between(&before, &after));
    if (is_ending(profiles[0]) && is_ending(profiles[1]))
        caveats_note(caveats, "Both dumps were taken at exit, so they lack whatever the program "
                              "freed as it ended.");
    else if (is_ending(profiles[1]))
        caveats_warn(caveats, ENDING_WARNING);
}

// Time adds up for as long as it is recorded. A command that got faster is a fair difference, and
// a server that was watched for longer is not, and only the reader knows which this is.
static void mention_lengths(struct diff_answer *answer) {
    double before_ns = (double)answer->measures[0].profile->duration_ns;
    double after_ns = (double)answer->measures[1].profile->duration_ns;
    if (kind_is_time(&answer->measures[1].kind) && before_ns > 0 && after_ns > 0 &&
        fabs(after_ns - before_ns) > LIKE_LENGTHS * before_ns)
        caveats_note(&answer->caveats, "the recordings differ in length, and neither is scaled");
}

bool find_diff(struct diff_answer *answer, struct pair *pair, const struct diff_question *question,
               struct failure *failure) {
    *answer = (struct diff_answer){&question->naming, .names = {pair->names[0], pair->names[1]}};
    struct measure *measures = answer->measures;
    struct failure cause;
    bool is_before_at_fault;
    if (!choose_measures(pair->profiles[0], pair->profiles[1], question->type, measures,
                         &is_before_at_fault, &cause))
        return fail(failure, "%s: cannot be compared with %s: %s", pair->names[!is_before_at_fault],
                    pair->names[is_before_at_fault], cause.text);
    caveats_add(&answer->caveats, &pair->caveats);
    if (is_live_heap(&measures[1]))
        note_what_is_unseen(pair->profiles, &answer->caveats);

    // What is new matches only in the second profile, and what has gone only in the first.
    filter_set idle[2];
    for (int i = 0; i < 2; i++) {
        if (!filter_apply(pair->profiles[i], &question->filter, &idle[i], failure))
            return false;
        caveats_add_warnings_for(&answer->caveats, pair->profiles[i], measures[i].name);
    }
    mention_idle_filters(idle[0] & idle[1], "either profile");
    answer->has_idle_filter = idle[0] & idle[1];

    compare_profiles(&measures[0], &measures[1], &question->naming, &answer->comparison);
    mention_lengths(answer);
    if (answer->comparison.rows.count)
        caveats_drop_nothing_sampled(&answer->caveats);
    return true;
}

void diff_answer_end(struct diff_answer *answer) {
    comparison_end(&answer->comparison);
    caveats_end(&answer->caveats);
}
