// Which functions allocate most often, and how long their objects live.
#pragma once

#include "tools/analysis/answers/selection.h"
#include "tools/analysis/stats/lifetimes.h"

struct lifetimes_question {
    struct naming naming;
    struct filter filter;
    bool by_temporary;
};

struct lifetimes_answer {
    struct selection selection; // of the objects that were allocated
    double seconds;             // over which they were; NAN if that is not known
    struct namer *namer;
    lifetime_rows rows;
};

bool find_lifetimes(struct lifetimes_answer *answer, struct profile *profile, const char *name,
                    const struct lifetimes_question *question, struct failure *failure);
void lifetimes_answer_end(struct lifetimes_answer *answer);
