// What is lost, and what holds the rest, in a profile that has the labels of a scan.
#pragma once

#include "tools/analysis/answers/selection.h"
#include "tools/analysis/stats/holdings.h"
#include "tools/analysis/stats/rows.h"

struct holders_answer {
    struct selection selection;
    struct namer *namer;
    struct holdings holdings;
    row_list rows; // the largest first; holding_of has something for each
};

bool find_holders(struct holders_answer *answer, struct profile *profile, const char *name,
                  const struct naming *naming, const struct filter *filter,
                  struct failure *failure);
void holders_answer_end(struct holders_answer *answer);
