#include "tools/analysis/stats/label_sums.h"

#include "dump/profile/heap_profile.h"
#include "tools/analysis/stats/members.h"
#include "tools/base/key_table.h"
#include "tools/base/memory.h"

#include <string.h>

bool is_bookkeeping_label(const struct profile *profile, const struct profile_label *label) {
    static const char *const KEYS[] = {LABEL_BORN,   LABEL_MERGED, LABEL_INHERITED,
                                       LABEL_MEMBER, LABEL_POOLED, LABEL_RECYCLED};
    for (size_t i = 0; !label->text && i < COUNT_OF(KEYS); i++)
        if (strcmp(profile_string(profile, label->key), KEYS[i]) == 0)
            return true;
    return false;
}

// With no key asked for, the profiler's own labels are left out.
static bool is_wanted(const struct profile *profile, const struct profile_label *label,
                      const char *wanted_key) {
    const char *key = profile_string(profile, label->key);
    if (wanted_key)
        return strcmp(key, wanted_key) == 0;
    return label->text || (strcmp(key, LABEL_BYTES) != 0 && !is_bookkeeping_label(profile, label));
}

// Finds the sum for a label, or adds one.
static struct label_sum *sum_of(label_sum_list *sums, struct key_table *index,
                                struct profile_label label) {
    int64_t identity[] = {label.key, label.text, label.number};
    struct label_sum *sum = KEYED_ITEM(*index, *sums, identity);
    sum->label = label;
    return sum;
}

static int compare_sums(const void *left, const void *right, void *profile) {
    const struct label_sum *a = left, *b = right;
    int order =
        strcmp(profile_string(profile, a->label.key), profile_string(profile, b->label.key));
    order = order ? order : larger_first(a->sum.amount, b->sum.amount);
    if (!order)
        order =
            strcmp(profile_string(profile, a->label.text), profile_string(profile, b->label.text));
    return order ? order
                 : (a->label.number > b->label.number) - (a->label.number < b->label.number);
}

static void sum_labels(const struct measure *measure, const char *key, bool by_value,
                       label_sum_list *sums) {
    const struct profile *profile = measure->profile;
    struct key_table index = {0};
    for (size_t sample = 0; sample < profile->samples.count; sample++) {
        struct estimate value = estimate_of(measure, sample);
        struct profile_span labels = profile->samples.items[sample].labels;
        for (uint32_t i = 0; value.amount && i < labels.count; i++) {
            struct profile_label label = profile->labels.items[labels.first + i];
            if (!is_wanted(profile, &label, key))
                continue;
            struct label_sum *sum =
                sum_of(sums, &index, by_value ? label : (struct profile_label){.key = label.key});
            // A sample may carry one key twice, and counts once.
            if (sum->last_sample != sample + 1) {
                estimate_add(&sum->sum, &value);
                sum->last_sample = sample + 1;
            }
        }
    }
    key_table_end(&index);
    if (sums->count)
        qsort_r(sums->items, sums->count, sizeof *sums->items, compare_sums, (void *)profile);
}

void sum_by_label(const struct measure *measure, const char *key, label_sum_list *sums) {
    sum_labels(measure, key, true, sums);
}

void sum_by_label_key(const struct measure *measure, const char *key, label_sum_list *sums) {
    sum_labels(measure, key, false, sums);
}
