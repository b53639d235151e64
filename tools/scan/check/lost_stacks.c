#include "tools/scan/check/lost_stacks.h"

#include "dump/profile/heap_profile.h"
#include "dump/profile/holder_labels.h"
#include "tools/analysis/stats/estimate.h"
#include "tools/base/memory.h"

static bool has_label(const struct profile *profile, size_t sample, const char *key,
                      const char *value) {
    const struct profile_label *label =
        profile_find_label(profile, sample, profile_find_string(profile, key));
    return label && strcmp(profile_string(profile, label->text), value) == 0;
}

static int by_stack(const void *left, const void *right, void *context) {
    const struct lost_stack *a = left, *b = right;
    const struct profile *profile = context;
    struct profile_span first = profile->samples.items[a->sample].frames,
                        second = profile->samples.items[b->sample].frames;
    if (a->is_direct != b->is_direct)
        return b->is_direct - a->is_direct;
    if (first.count != second.count)
        return first.count < second.count ? -1 : 1;
    return first.first == second.first
               ? 0
               : memcmp(profile->frames.items + first.first, profile->frames.items + second.first,
                        first.count * sizeof *profile->frames.items);
}

static int by_importance(const void *left, const void *right) {
    const struct lost_stack *a = left, *b = right;
    if (a->is_direct != b->is_direct)
        return b->is_direct - a->is_direct;
    int by_bytes = larger_first(a->bytes, b->bytes);
    return by_bytes ? by_bytes : (a->sample > b->sample) - (a->sample < b->sample);
}

lost_stack_list find_lost_stacks(const struct profile *profile) {
    lost_stack_list list = {0};
    for (size_t i = 0; i < profile->samples.count; i++)
        if (has_label(profile, i, LABEL_HELD, HELD_LOST))
            *APPEND(list) =
                (struct lost_stack){i, profile_values(profile, i)[HEAP_INUSE_SPACE].amount,
                                    profile_values(profile, i)[HEAP_INUSE_OBJECTS].amount,
                                    has_label(profile, i, LABEL_LOSS, LOSS_IS_DIRECT),
                                    has_label(profile, i, LABEL_HOLDER, HOLDER_LOST_IN_CYCLES)};
    if (!list.count)
        return list;
    qsort_r(list.items, list.count, sizeof *list.items, by_stack, (void *)profile);
    struct lost_stack *last = list.items;
    for (const struct lost_stack *next = last + 1; next < list.items + list.count; next++) {
        if (by_stack(last, next, (void *)profile) != 0) {
            *++last = *next;
            continue;
        }
        last->bytes += next->bytes;
        last->objects += next->objects;
        last->is_in_cycle &= next->is_in_cycle;
    }
    list.count = last + 1 - list.items;
    SORT(list, by_importance);
    return list;
}
