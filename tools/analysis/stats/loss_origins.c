#include "tools/analysis/stats/loss_origins.h"

#include "dump/profile/holder_labels.h"
#include "tools/base/key_table.h"
#include "tools/base/memory.h"

// One row's part of all that hangs from one kind of direct loss.
struct hanging {
    struct hanging_key {
        uint32_t row;
        profile_text top;
    } key;
    int64_t bytes;
    long least_depth;
};

typedef ARRAY(struct hanging) hanging_list;

static hanging_list sum_hangings(const struct measure *measure, struct namer *namer) {
    const struct profile *profile = measure->profile;
    profile_text top_key = profile_find_string(profile, LABEL_LOSS_TOP),
                 depth_key = profile_find_string(profile, LABEL_LOSS_DEPTH);
    struct key_table keys = {0};
    hanging_list list = {0};
    for (size_t sample = 0; top_key != PROFILE_NONE && sample < profile->samples.count; sample++) {
        const struct profile_label *top = profile_find_label(profile, sample, top_key),
                                   *depth = profile_find_label(profile, sample, depth_key);
        int64_t bytes = profile_values(profile, sample)[measure->type].amount;
        if (!top || !depth || bytes <= 0)
            continue;
        struct named_stack stack = namer_stack(namer, sample);
        struct hanging_key key = {stack.count ? stack.names[0] : 0, top->text};
        struct hanging *hanging = KEYED_ITEM(keys, list, key);
        long steps = strtol(profile_string(profile, depth->text), NULL, 10);
        hanging->least_depth =
            hanging->bytes && hanging->least_depth < steps ? hanging->least_depth : steps;
        hanging->key = key;
        hanging->bytes += bytes;
    }
    key_table_end(&keys);
    return list;
}

static int by_top_and_depth(const void *left, const void *right) {
    const struct hanging *a = left, *b = right;
    if (a->key.top != b->key.top)
        return a->key.top < b->key.top ? -1 : 1;
    if (a->least_depth != b->least_depth)
        return a->least_depth < b->least_depth ? -1 : 1;
    return (a->bytes < b->bytes) - (a->bytes > b->bytes);
}

void find_loss_origins(struct holdings *holdings, const struct measure *measure,
                       struct namer *namer) {
    hanging_list list = sum_hangings(measure, namer);
    SORT(list, by_top_and_depth);
    const struct hanging *nearest = NULL; // to the same top
    ARRAY_EACH (hanging, list) {
        nearest = nearest && nearest->key.top == hanging->key.top ? nearest : hanging;
        struct holding *holding = &holdings->by_name[hanging->key.row];
        if (hanging->least_depth <= 0 || hanging->bytes <= holding->lost / 2)
            continue;
        holding->lost_through = profile_string(measure->profile, hanging->key.top);
        const struct hanging *other = nearest == hanging ? hanging + 1 : nearest;
        if (other == list.items + list.count || other->key.top != hanging->key.top ||
            !other->key.row)
            continue;
        holding->lost_with = namer_text(namer, other->key.row);
        holding->is_other_nearer = other->least_depth < hanging->least_depth;
    }
    free(list.items);
}
