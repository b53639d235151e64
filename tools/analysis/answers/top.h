// What holds the memory.
#pragma once

#include "tools/analysis/answers/selection.h"
#include "tools/analysis/stats/rows.h"

// A zeroed one asks for the default rows.
struct top_question {
    const char *type;
    struct naming naming;
    struct filter filter;
    uint64_t least_age_ns, most_age_ns;
    bool has_most_age, by_cum, traces;
};

struct top_answer {
    const struct top_question *question;
    struct selection selection;
    struct namer *namer;
    row_list rows;     // with those of functions that only call others
    trace_list traces; // in place of the rows, if the question asks for them
};

bool find_top(struct top_answer *answer, struct profile *profile, const char *name,
              const struct top_question *question, struct failure *failure);
void top_answer_end(struct top_answer *answer);
