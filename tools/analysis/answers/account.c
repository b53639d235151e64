#include "tools/analysis/answers/account.h"

bool find_account(struct account_answer *answer, struct profile *profile, const char *name,
                  const char *type, const struct filter *filter, struct failure *failure) {
    answer->has_memory = memory_account_of(profile, &answer->memory);
    answer->residence = residence_of(profile);
    return selection_begin(&answer->selection, profile, name, type, failure) &&
           selection_filter(&answer->selection, profile, filter, failure);
}
