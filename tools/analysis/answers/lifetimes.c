#include "tools/analysis/answers/lifetimes.h"

#include "dump/base/clock.h"
#include "dump/profile/heap_profile.h"
#include "tools/base/memory.h"

static int compare_temporaries(const void *left, const void *right) {
    const struct lifetime_row *a = left, *b = right;
    int order = larger_first(a->temporary, b->temporary);
    return order ? order : larger_first(a->allocations.amount, b->allocations.amount);
}

bool find_lifetimes(struct lifetimes_answer *answer, struct profile *profile, const char *name,
                    const struct lifetimes_question *question, struct failure *failure) {
    *answer = (struct lifetimes_answer){.seconds = allocating_time_ns(profile) / NS_PER_SECOND};
    if (profile_fact(profile, FACT_PEAK))
        return fail(failure, "%s: is a peak, and so has no lifetimes", name);
    if (!has_lifetimes(profile))
        return fail(
            failure,
            "%s: has no lifetimes: it is another tool's or an older release's, was served or "
            "pushed, or HEAPTALLY_LIFETIMES was off",
            name);
    struct selection *selection = &answer->selection;
    if (!selection_begin(selection, profile, name, KINDS[HEAP_ALLOC_OBJECTS].name, failure) ||
        !selection_filter(selection, profile, &question->filter, failure))
        return false;
    caveats_add_warnings_for(&selection->caveats, profile, TYPE_FREED_OBJECTS);
    answer->namer = namer_new(profile, &question->naming);
    find_lifetime_rows(profile, answer->namer, &answer->rows);
    if (question->by_temporary)
        SORT(answer->rows, compare_temporaries);
    return true;
}

void lifetimes_answer_end(struct lifetimes_answer *answer) {
    lifetime_rows_end(&answer->rows);
    namer_free(answer->namer);
    selection_end(&answer->selection);
}
