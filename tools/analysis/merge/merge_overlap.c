#include "tools/analysis/merge/merge_overlap.h"

#include <math.h>
#include <stdlib.h>

#include "tools/base/memory.h"

static uint32_t hash_of(uint64_t value, int64_t born) {
    const uint64_t key[] = {value, born};
    return hash_bytes(key, sizeof key);
}

static struct contribution *find(const struct overlap *overlap, uint64_t value, int64_t born) {
    for (struct hash_search search = {.hash = hash_of(value, born)};
         hash_index_next(&overlap->index, &search);) {
        struct contribution *known = &overlap->contributions.items[search.item];
        if (known->value == value && known->born == born)
            return known;
    }
    return NULL;
}

bool overlap_add(struct overlap *overlap, uint64_t value, int64_t born, double variance) {
    struct contribution *contribution = find(overlap, value, born);
    if (contribution) {
        contribution->variance += variance;
        return true;
    }
    if (!(contribution = APPEND(overlap->contributions)))
        return false;
    *contribution = (struct contribution){.value = value, .born = born, .variance = variance};
    return hash_index_add(&overlap->index, hash_of(value, born), overlap->contributions.count - 1);
}

void overlap_correct(struct overlap *current, const struct overlap *previous, bool is_same_run,
                     struct profile *sum) {
    ARRAY_EACH (now, current->contributions) {
        const struct contribution *before = find(previous, now->value, now->born);
        // After a fork, a site is known to be shared only while neither process has added to it.
        if (!before || (!is_same_run && before->variance != now->variance))
            continue;
        now->earlier_variances = before->earlier_variances + before->variance;
        now->earlier_count = before->earlier_count + 1;
        // A site's later total contains its earlier one, so their covariance is the lesser
        // variance.
        sum->values.items[now->value].variance +=
            2 * fmin(now->earlier_variances, now->earlier_count * now->variance);
    }
}

void overlap_end(struct overlap *overlap) {
    free(overlap->contributions.items);
    free(overlap->index.slots);
    *overlap = (struct overlap){0};
}
