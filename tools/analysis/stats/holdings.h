// Sums what a scan of the heap found (dump/profile/holder_labels.h) by row. Nothing here prints or
// exits. Text in the results is the profile's.
#pragma once

#include "tools/analysis/names/names.h"
#include "tools/analysis/stats/sampling.h"

struct holder {
    const char *root;  // or a reason in square brackets
    const char *chain; // the commonest, or NULL
    const char *also;  // another root that reaches some of it, or NULL if none does
    int64_t amount;
    const char *size; // of a Python container, as "dict of 1,500"; NULL for any other holder
};

typedef ARRAY(struct holder) holder_list; // the largest first

struct holding {
    int64_t live, lost, doubtful, held;     // `live` is the sum of the other three
    int64_t lost_in_cycles, never_released; // parts of `lost`
    // NULL unless most of its loss hangs from something else: what that is, and if samples tell,
    // the nearest other row that hangs from it too.
    const char *lost_through, *lost_with;
    bool is_other_nearer; // than this row, so the missing free is most likely there
    holder_list holders, doubts;
};

struct holdings {
    const struct namer *namer;
    struct holding *by_name;
    int64_t lost, doubtful, held; // of all samples
};

bool has_holder_labels(const struct profile *profile);

// `holdings` needs holdings_end before the
// namer is freed.
void holdings_find(struct holdings *holdings, const struct measure *measure, struct namer *namer);
void holdings_end(struct holdings *holdings);

// NULL if nothing in the row has the labels. Accepts zeroed holdings.
const struct holding *holding_of(const struct holdings *holdings, const char *row);

// Whether it is certain: it has a name, and no other root reaches the memory.
static inline bool is_only_holder(const struct holder *holder) {
    return !holder->also && !holder->size && holder->root[0] != '[';
}
