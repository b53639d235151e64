// Where a process's resident memory is. The filters narrow the selection, but not the account.
#pragma once

#include "tools/analysis/answers/selection.h"
#include "tools/analysis/stats/memory_account.h"

struct account_answer {
    struct selection selection;
    bool has_memory; // as memory_account_of says
    struct memory_account memory;
    struct residence residence;
};

// The answer needs selection_end for its selection.
bool find_account(struct account_answer *answer, struct profile *profile, const char *name,
                  const char *type, const struct filter *filter, struct failure *failure);
