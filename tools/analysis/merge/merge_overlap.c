#include "tools/analysis/merge/merge_overlap.h"

#include <math.h>
#include <stdlib.h>

#include "tools/base/memory.h"

static struct contribution *find(const struct overlap *overlap, uint64_t value, int64_t born) {
    const uint64_t key[] = {value, born};
    uint32_t number = key_table_find(&overlap->keys, key, sizeof key);
    return number == KEY_NONE ? NULL : &overlap->contributions.items[number];
}

void overlap_add(struct overlap *overlap, uint64_t value, int64_t born, double variance) {
    const uint64_t key[] = {value, born};
    struct contribution *contribution = KEYED_ITEM(overlap->keys, overlap->contributions, key);
    contribution->value = value;
    contribution->born = born;
    contribution->variance += variance;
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
    key_table_end(&overlap->keys);
    *overlap = (struct overlap){0};
}
