#include "tools/analysis/stats/comparison.h"

#include "dump/profile/heap_profile.h"
#include "tools/analysis/stats/facts.h"
#include "tools/analysis/stats/members.h"
#include "tools/analysis/stats/recycling.h"
#include "tools/base/key_table.h"
#include "tools/base/memory.h"
#include "tools/base/stable_hash.h"

#include <math.h>
#include <string.h>

enum { BEFORE, AFTER, SIDES };

// One of the two profiles. Each numbers its names in its own way, so rows go by shared numbers.
struct side {
    struct measure measure;
    struct namer *namer;
    uint32_t *shared_names; // by the namer's numbers
    bool *is_in_both;       // by sample
};

struct change_sums {
    int64_t amounts[SIDES];
    struct estimate unshared[SIDES]; // less the samples that are in both
    int64_t recycled;                // of the later amount
    bool is_used;
};

struct comparer {
    struct side sides[SIDES];
    struct comparison *result;
    struct change_sums *sums_by_name; // by shared name
    struct change_sums total;
    struct callers *callers;
    bool totals_carry_on; // the later totals contain the earlier: no process has left in between
};

static bool is_same_kind(const struct measure *a, const struct measure *b) {
    return strcmp(a->unit, b->unit) == 0;
}

bool choose_measures(const struct profile *before, const struct profile *after, const char *type,
                     struct measure measures[2], bool *is_before_at_fault,
                     struct failure *failure) {
    *is_before_at_fault = false;
    if (!choose_measure(after, type, &measures[AFTER], failure))
        return false;
    *is_before_at_fault = true;
    if (choose_measure(before, type ? type : measures[AFTER].name, &measures[BEFORE], failure) &&
        is_same_kind(&measures[BEFORE], &measures[AFTER]))
        return true;
    // The other's default may suit both: gperftools' "space" is anyone else's "inuse_space".
    struct measure other;
    if (!choose_measure(before, type, &measures[BEFORE], failure))
        return false;
    if (choose_measure(after, measures[BEFORE].name, &other, failure) &&
        is_same_kind(&measures[BEFORE], &other)) {
        measures[AFTER] = other;
        return true;
    }
    return fail(failure, "a different kind of profile: it holds %s in %s, the other %s in %s",
                measures[BEFORE].name, measures[BEFORE].unit, measures[AFTER].name,
                measures[AFTER].unit);
}

static bool share_fact(const struct profile *a, const struct profile *b, const char *key) {
    const char *first = sole_fact(a, key), *second = sole_fact(b, key);
    return first && second && strcmp(first, second) == 0;
}

// A profile of a time span has totals of its own, which the next span does not build on.
uint64_t pairing_key(const struct profile *profile) {
    const char *run = sole_fact(profile, FACT_RUN);
    bool is_moment = !profile_fact(profile, FACT_PEAK) && profile->duration_ns == 0 &&
                     sole_fact(profile, FACT_UPTIME);
    return run && is_moment ? stable_hash_text(0, run) | 1 : 0;
}

bool can_pair(const struct profile *a, const struct profile *b) {
    return pairing_key(a) && pairing_key(a) == pairing_key(b);
}

static void start_side(struct side *side, const struct naming *naming, struct string_table *names) {
    side->namer = namer_new(side->measure.profile, naming);
    side->shared_names = calloc(namer_count(side->namer), sizeof *side->shared_names);
    side->is_in_both = calloc(side->measure.profile->samples.count + 1, sizeof *side->is_in_both);
    for (size_t name = 0; name < namer_count(side->namer); name++)
        side->shared_names[name] = string_table_add(names, namer_text(side->namer, name));
}

// What must agree for two samples to cancel.
struct identity {
    int64_t born, amount, row;
};

// False for a sample that cannot be paired: it has no birth, or nothing in this column.
static bool identify(const struct side *side, profile_text born_key, size_t sample,
                     struct identity *identity) {
    const struct profile *profile = side->measure.profile;
    const struct profile_label *born = profile_find_label(profile, sample, born_key);
    int64_t amount = profile_values(profile, sample)[side->measure.type].amount;
    if (!born || !amount)
        return false;
    struct named_stack stack = namer_stack(side->namer, sample);
    *identity = (struct identity){born->number, amount,
                                  stack.count ? side->shared_names[stack.names[0]] : PROFILE_NONE};
    return true;
}

// Marks the live samples that are the same pick in both dumps.
static void pair_samples(struct side *before, struct side *after) {
    const struct profile *first = before->measure.profile, *second = after->measure.profile;
    struct identity identity;
    struct key_table known = {0};
    ARRAY(size_t)
    unpaired = {0}; // by identity: its first sample in `before` plus 1, or 0 once paired
    profile_text key = profile_find_string(first, LABEL_BORN);
    for (size_t sample = 0; sample < first->samples.count; sample++)
        if (identify(before, key, sample, &identity) &&
            key_table_add(&known, &identity, sizeof identity) == unpaired.count)
            *APPEND(unpaired) = sample + 1;
    key = profile_find_string(second, LABEL_BORN);
    for (size_t sample = 0; sample < second->samples.count; sample++) {
        uint32_t number = identify(after, key, sample, &identity)
                              ? key_table_find(&known, &identity, sizeof identity)
                              : KEY_NONE;
        if (number >= unpaired.count || !unpaired.items[number])
            continue;
        before->is_in_both[unpaired.items[number] - 1] = after->is_in_both[sample] = true;
        unpaired.items[number] = 0;
    }
    key_table_end(&known);
    free(unpaired.items);
}

static void count_in(struct change_sums *sums, int which, const struct estimate *value,
                     bool is_in_both) {
    sums->is_used = true;
    sums->amounts[which] += value->amount;
    if (!is_in_both)
        estimate_add(&sums->unshared[which], value);
}

static void sum_side(struct comparer *comparer, int which) {
    const struct side *side = &comparer->sides[which];
    profile_text recycled = recycled_key(side->measure.profile, side->namer);
    for (size_t sample = 0; sample < side->measure.profile->samples.count; sample++) {
        struct estimate value = estimate_of(&side->measure, sample);
        if (!value.amount)
            continue;
        count_in(&comparer->total, which, &value, side->is_in_both[sample]);
        struct named_stack stack = namer_stack(side->namer, sample);
        uint32_t names[1 + CHAIN_MAX];
        size_t count = 0;
        for (; count < stack.count && count < COUNT_OF(names); count++)
            names[count] = side->shared_names[stack.names[count]];
        if (count == 0)
            continue;
        count_in(&comparer->sums_by_name[names[0]], which, &value, side->is_in_both[sample]);
        if (which == AFTER && is_recycled_sample(side->measure.profile, sample, recycled))
            comparer->sums_by_name[names[0]].recycled += value.amount;
        callers_add(comparer->callers, (struct named_stack){names, count},
                    which == AFTER ? value.amount : -value.amount);
    }
}

// `z` is the number of standard errors that makes this change significant.
static struct change judge(const struct comparer *comparer, const struct change_sums *sums,
                           double z) {
    const struct measure *before = &comparer->sides[BEFORE].measure;
    const struct measure *after = &comparer->sides[AFTER].measure;
    struct change change = {.before = sums->amounts[BEFORE], .after = sums->amounts[AFTER]};
    if (comparer->totals_carry_on && after->is_cumulative) {
        change.delta = estimate_increase(&sums->unshared[BEFORE], &sums->unshared[AFTER]);
    } else {
        change.delta = sums->unshared[AFTER];
        estimate_subtract(&change.delta, &sums->unshared[BEFORE]);
    }
    change.interval = change_interval(&change.delta, before, after, Z_95);
    struct interval strict = change_interval(&change.delta, before, after, z);
    change.is_significant = strict.low > 0 || strict.high < 0;
    change.least_growth = strict.low;
    change.turns_over = change.delta.gains.variance > 0 && change.delta.losses.variance > 0;
    const struct measure *coarser = before->rate > after->rate ? before : after;
    bool is_known = !isnan(strict.low);
    change.detectable = is_known ? detectable_change(&change.delta, coarser, z, 1) : NAN;
    change.detectable_if_finer =
        is_known ? detectable_change(&change.delta, coarser, z, FINER_RATE_FACTOR) : NAN;
    return change;
}

static int compare_changes(const void *left, const void *right) {
    const struct change *a = left, *b = right;
    if (a->is_significant != b->is_significant)
        return a->is_significant ? -1 : 1;
    int order = larger_first(a->delta.amount, b->delta.amount);
    order = order ? order : larger_first(a->after, b->after);
    return order ? order : strcmp(a->name, b->name);
}

static void judge_rows(struct comparer *comparer) {
    struct comparison *result = comparer->result;
    size_t name_count = string_table_count(&result->names), row_count = 0;
    for (size_t name = 0; name < name_count; name++)
        row_count += comparer->sums_by_name[name].is_used;
    double z = significance_z(row_count);
    for (size_t name = 0; name < name_count; name++) {
        if (!comparer->sums_by_name[name].is_used)
            continue;
        struct change *row = APPEND(result->rows);
        *row = judge(comparer, &comparer->sums_by_name[name], z);
        row->name = string_table_get(&result->names, name);
        row->is_recycled = is_mostly_recycled(comparer->sums_by_name[name].recycled, row->after);
        row->callers = callers_chain(comparer->callers, name, &result->names);
    }
    if (row_count)
        qsort(result->rows.items, row_count, sizeof *result->rows.items, compare_changes);
    result->detectable_in_new_row = judge(comparer, &(struct change_sums){0}, z).detectable;
    result->total = judge(comparer, &comparer->total, Z_95);
}

static void run_comparer(struct comparer *comparer, const struct naming *naming) {
    struct side *before = &comparer->sides[BEFORE], *after = &comparer->sides[AFTER];
    struct string_table *names = &comparer->result->names;
    start_side(before, naming, names);
    start_side(after, naming, names);
    comparer->sums_by_name = calloc(string_table_count(names), sizeof *comparer->sums_by_name);
    comparer->callers = callers_new(string_table_count(names));
    if (comparer->result->is_paired)
        pair_samples(before, after);
    sum_side(comparer, BEFORE);
    sum_side(comparer, AFTER);
    judge_rows(comparer);
}

void compare_profiles(const struct measure *before, const struct measure *after,
                      const struct naming *naming, struct comparison *comparison) {
    *comparison = (struct comparison){.is_paired = can_pair(before->profile, after->profile)};
    struct comparer comparer = {{{.measure = *before}, {.measure = *after}}, .result = comparison};
    // Between a moment and itself nothing can have happened unseen.
    if (comparison->is_paired && share_fact(before->profile, after->profile, FACT_UPTIME) &&
        before->profile->time_ns == after->profile->time_ns &&
        members_are_unchanged(before->profile, after->profile))
        comparer.sides[BEFORE].measure.rate = comparer.sides[AFTER].measure.rate = 0;
    comparer.totals_carry_on =
        comparison->is_paired && members_have_stayed(before->profile, after->profile);
    run_comparer(&comparer, naming);
    for (int which = 0; which < SIDES; which++) {
        namer_free(comparer.sides[which].namer);
        free(comparer.sides[which].shared_names);
        free(comparer.sides[which].is_in_both);
    }
    free(comparer.sums_by_name);
    callers_free(comparer.callers);
}

void comparison_end(struct comparison *comparison) {
    free(comparison->rows.items);
    string_table_end(&comparison->names);
}
