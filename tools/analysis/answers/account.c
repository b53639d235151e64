#include "tools/analysis/answers/account.h"

#include "tools/analysis/stats/peak.h"

bool find_account(struct account_answer *answer, struct profile *profile, const char *name,
                  const char *type, const struct filter *filter, struct failure *failure) {
    answer->has_memory = memory_account_of(profile, &answer->memory);
    answer->residence = residence_of(profile);
    if (!selection_begin(&answer->selection, profile, name, type, failure))
        return false;
    if (is_live_heap(&answer->selection.measure))
        mention_past_peak(&answer->selection.caveats, profile, &(struct naming){0});
    return selection_filter(&answer->selection, profile, filter, failure);
}
