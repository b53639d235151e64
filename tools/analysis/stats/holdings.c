#include "tools/analysis/stats/holdings.h"

#include "dump/profile/holder_labels.h"
#include "tools/analysis/stats/estimate.h"
#include "tools/analysis/stats/loss_origins.h"
#include "tools/base/memory.h"

// One sample's part in a row.
struct part {
    uint32_t row;
    uint32_t is_doubt;
    profile_text root, chain, also;
    int64_t amount;
    profile_text size;
};

struct summing {
    const struct profile *profile;
    profile_text held, holder, chain, also, size; // the keys
    ARRAY(struct part) parts;
};

bool has_holder_labels(const struct profile *profile) {
    profile_text key = profile_find_string(profile, LABEL_HOLDER);
    profile_text held = profile_find_string(profile, LABEL_HELD);
    for (size_t i = 0; key != PROFILE_NONE && i < profile->samples.count; i++)
        if (profile_find_label(profile, i, key) && profile_find_label(profile, i, held))
            return true;
    return profile_fact(profile, FACT_SCAN_PASSES) != NULL;
}

static profile_text label_text(const struct summing *summing, size_t sample, profile_text key) {
    const struct profile_label *label = profile_find_label(summing->profile, sample, key);
    return label ? label->text : 0;
}

static void add_sample(struct holdings *holdings, struct summing *summing, size_t sample,
                       uint32_t row, int64_t amount) {
    const char *state =
        profile_string(summing->profile, label_text(summing, sample, summing->held));
    profile_text root = label_text(summing, sample, summing->holder);
    struct holding *holding = &holdings->by_name[row];
    bool is_lost = strcmp(state, HELD_LOST) == 0, is_doubt = strcmp(state, HELD_DOUBTFUL) == 0;
    if (!is_lost && !is_doubt && strcmp(state, HELD_HELD) != 0)
        return;
    holding->live += amount;
    *(is_lost ? &holding->lost : is_doubt ? &holding->doubtful : &holding->held) += amount;
    *(is_lost ? &holdings->lost : is_doubt ? &holdings->doubtful : &holdings->held) += amount;
    if (is_lost && strcmp(profile_string(summing->profile, root), HOLDER_LOST_IN_CYCLES) == 0)
        holding->lost_in_cycles += amount;
    if (is_lost && strcmp(profile_string(summing->profile, root), HOLDER_NEVER_RELEASED) == 0)
        holding->never_released += amount;
    if (is_lost || !root)
        return;
    struct part *part = APPEND(summing->parts);
    *part = (struct part){row,
                          is_doubt,
                          root,
                          label_text(summing, sample, summing->chain),
                          label_text(summing, sample, summing->also),
                          amount,
                          label_text(summing, sample, summing->size)};
}

static int compare_parts(const void *left, const void *right) {
    return memcmp(left, right, offsetof(struct part, amount));
}

static int compare_holders(const void *left, const void *right) {
    const struct holder *a = left, *b = right;
    int by_amount = larger_first(a->amount, b->amount);
    return by_amount ? by_amount : strcmp(a->root, b->root);
}

// Sums the parts from `*next` on that have the same row and root, and moves past them.
static struct holder sum_holder(const struct summing *summing, const struct part **next) {
    const struct part *first = *next, *end = summing->parts.items + summing->parts.count, *part;
    struct holder holder = {.root = profile_string(summing->profile, first->root)};
    int64_t of_chain = 0, most_of_chain = 0, of_also = 0, most_of_also = 0, most_of_size = 0;
    for (part = first; part < end && memcmp(part, first, offsetof(struct part, chain)) == 0;
         part++) {
        bool has_same_chain = part > first && part->chain == part[-1].chain;
        holder.amount += part->amount;
        if (part->size && part->amount > most_of_size) {
            most_of_size = part->amount;
            holder.size = profile_string(summing->profile, part->size);
        }
        of_chain = (has_same_chain ? of_chain : 0) + part->amount;
        of_also = (has_same_chain && part->also == part[-1].also ? of_also : 0) + part->amount;
        if (of_chain > most_of_chain) {
            most_of_chain = of_chain;
            holder.chain = part->chain ? profile_string(summing->profile, part->chain) : NULL;
        }
        if (part->also && of_also > most_of_also) {
            most_of_also = of_also;
            holder.also = profile_string(summing->profile, part->also);
        }
    }
    *next = part;
    return holder;
}

static void sort_holders(holder_list *list) {
    SORT(*list, compare_holders);
}

static void list_holders(struct holdings *holdings, struct summing *summing) {
    if (!summing->parts.count)
        return;
    qsort(summing->parts.items, summing->parts.count, sizeof(struct part), compare_parts);
    for (const struct part *next = summing->parts.items;
         next < summing->parts.items + summing->parts.count;) {
        struct holding *holding = &holdings->by_name[next->row];
        holder_list *list = next->is_doubt ? &holding->doubts : &holding->holders;
        struct holder *holder = APPEND(*list);
        *holder = sum_holder(summing, &next);
    }
    for (size_t name = 0; name < namer_count(holdings->namer); name++) {
        sort_holders(&holdings->by_name[name].holders);
        sort_holders(&holdings->by_name[name].doubts);
    }
}

void holdings_find(struct holdings *holdings, const struct measure *measure, struct namer *namer) {
    const struct profile *profile = measure->profile;
    *holdings =
        (struct holdings){namer, .by_name = calloc(namer_count(namer), sizeof(struct holding))};
    struct summing summing = {profile,
                              profile_find_string(profile, LABEL_HELD),
                              profile_find_string(profile, LABEL_HOLDER),
                              profile_find_string(profile, LABEL_HOLDER_CHAIN),
                              .also = profile_find_string(profile, LABEL_HOLDER_ALSO),
                              .size = profile_find_string(profile, LABEL_HOLDER_SIZE)};
    for (size_t sample = 0; sample < profile->samples.count; sample++) {
        int64_t amount = estimate_of(measure, sample).amount;
        if (amount <= 0)
            continue;
        struct named_stack stack = namer_stack(namer, sample);
        add_sample(holdings, &summing, sample, stack.count ? stack.names[0] : 0, amount);
    }
    list_holders(holdings, &summing);
    find_loss_origins(holdings, measure, namer);
    free(summing.parts.items);
}

void holdings_end(struct holdings *holdings) {
    for (size_t name = 0; holdings->by_name && name < namer_count(holdings->namer); name++) {
        free(holdings->by_name[name].holders.items);
        free(holdings->by_name[name].doubts.items);
    }
    free(holdings->by_name);
    *holdings = (struct holdings){0};
}

const struct holding *holding_of(const struct holdings *holdings, const char *row) {
    uint32_t name =
        holdings->by_name ? string_table_find(namer_pool(holdings->namer), row) : STRING_NONE;
    return name != STRING_NONE && holdings->by_name[name].live ? &holdings->by_name[name] : NULL;
}
