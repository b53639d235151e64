// Sums one column of a profile by label. Nothing here prints or exits.
#pragma once

#include "tools/analysis/stats/estimate.h"

struct label_sum {
    struct profile_label label;
    struct estimate sum;
    size_t last_sample; // plus one: a label that a sample repeats counts once
};

typedef ARRAY(struct label_sum) label_sum_list;

// Whether it is one of the numbers with which the profiler tells single allocations and processes
// apart. They mean nothing in a sum.
bool is_bookkeeping_label(const struct profile *profile, const struct profile_label *label);

// One for each key and value, by key and then the largest first. With no `key`, it leaves out the
// profiler's own numeric labels. free(sums->items) ends the list.
void sum_by_label(const struct measure *measure, const char *key, label_sum_list *sums);

// Sums by key alone: all that has each key. In the same order of keys.
void sum_by_label_key(const struct measure *measure, const char *key, label_sum_list *sums);
