// What one process lost, by whole stack.
#pragma once

#include "tools/analysis/names/names.h"

struct lost_stack {
    size_t sample; // one of those that have this stack
    int64_t bytes, objects;
    bool is_direct, is_in_cycle;
};

typedef ARRAY(struct lost_stack) lost_stack_list;

// Direct losses first, and then the largest. The caller frees the items.
lost_stack_list find_lost_stacks(const struct profile *profile);
