// What has changed between the two profiles of a pair.
#pragma once

#include "tools/analysis/stats/comparison.h"
#include "tools/source/pair.h"

struct diff_question {
    const char *type;
    struct naming naming;
    struct filter filter;
};

struct diff_answer {
    const struct naming *naming;
    const char *names[2];
    struct measure measures[2]; // before and after
    struct comparison comparison;
    struct caveats caveats;
    bool has_idle_filter; // some filter matched nothing in either profile
};

bool find_diff(struct diff_answer *answer, struct pair *pair, const struct diff_question *question,
               struct failure *failure);
void diff_answer_end(struct diff_answer *answer);
