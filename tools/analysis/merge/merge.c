#include "tools/analysis/merge/merge.h"

#include "dump/profile/kinds.h"
#include "dump/profile/profile.h"
#include "tools/analysis/merge/copier.h"
#include "tools/analysis/merge/merge_facts.h"
#include "tools/base/input_limits.h"
#include "tools/base/key_table.h"
#include "tools/base/memory.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// The overlap corrects the error bounds of a sum of profiles that hold some of the same samples.
//
// Variances add up only where the samples were picked independently. But workers that were forked
// from one parent all hold the parent's samples, and so do successive dumps of one run. A sample
// that is counted n times brings n * n times its variance, not n times.
//
// Each profile is compared with the one before it alone, which bounds the memory. That is exact for
// a run's dumps in order of time, and for whatever neighbouring workers both still hold.

// The part of one value of the sum that comes from one live sample, or from one site's totals.
struct contribution {
    uint64_t value; // an index into the sum's values
    int64_t born;   // -1 for a site
    double variance;
    double earlier_variances; // summed over the profiles just before this one that had it too
    uint32_t earlier_count;
};

// One profile's contributions. Zeroed, it is empty.
struct overlap {
    ARRAY(struct contribution) contributions;
    struct key_table keys; // of the contributions
};

static struct contribution *find_contribution(const struct overlap *overlap, uint64_t value,
                                              int64_t born) {
    const uint64_t key[] = {value, born};
    uint32_t number = key_table_find(&overlap->keys, key, sizeof key);
    return number == KEY_NONE ? NULL : &overlap->contributions.items[number];
}

static void overlap_add(struct overlap *overlap, uint64_t value, int64_t born, double variance) {
    const uint64_t key[] = {value, born};
    struct contribution *contribution = KEYED_ITEM(overlap->keys, overlap->contributions, key);
    contribution->value = value;
    contribution->born = born;
    contribution->variance += variance;
}

// Adds twice the covariance with earlier profiles to the sum's variances. Both profiles descend
// from one heap; `is_same_run` says that they are of one process too.
static void overlap_correct(struct overlap *current, const struct overlap *previous,
                            bool is_same_run, struct profile *sum) {
    ARRAY_EACH (now, current->contributions) {
        const struct contribution *before = find_contribution(previous, now->value, now->born);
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

static void overlap_end(struct overlap *overlap) {
    free(overlap->contributions.items);
    key_table_end(&overlap->keys);
    *overlap = (struct overlap){0};
}

struct merger {
    struct profile *sum; // has the first profile's types until the end
    // For each of the sum's types, its column in the profile that is being added. It is
    // PROFILE_NONE for good once some profile has lacked that type.
    ARRAY(uint32_t) columns;
    double magnitudes[INPUT_MAX_TYPES]; // each column's sum, signs aside
    struct copier copier;
    struct merge_facts facts;
    struct overlap current, previous;      // of the profile that is being added, and the one before
    char *previous_started, *previous_run; // that one's facts
};

struct merger *merger_new(void) {
    struct merger *merger = calloc(1, sizeof *merger);
    merger->sum = merger->copier.copy = profile_new();
    return merger;
}

struct merger *merger_new_for_service(void) {
    struct merger *merger = merger_new();
    merger->copier.rules.labels = KEEP_ALL_LABELS;
    merger->facts.is_service = true;
    return merger;
}

static bool is_same_type(const struct profile *a, struct profile_type in_a, const struct profile *b,
                         struct profile_type in_b) {
    return strcmp(profile_string(a, in_a.name), profile_string(b, in_b.name)) == 0 &&
           strcmp(profile_string(a, in_a.unit), profile_string(b, in_b.unit)) == 0;
}

static void start_from(struct merger *merger, const struct profile *first) {
    struct profile *sum = merger->sum;
    ARRAY_EACH (type, first->types)
        profile_add_type(sum, profile_string(first, type->name), profile_string(first, type->unit));
    ARRAY_EXTEND(merger->columns, sum->types.count);
    sum->period_type.name = copier_text(&merger->copier, first->period_type.name);
    sum->period_type.unit = copier_text(&merger->copier, first->period_type.unit);
}

// False if no type is left that every profile has.
static bool match_columns(struct merger *merger, const struct profile *profile) {
    bool any_left = false;
    for (size_t i = 0; i < merger->columns.count; i++) {
        uint32_t *column = &merger->columns.items[i];
        if (*column == PROFILE_NONE)
            continue;
        *column = PROFILE_NONE;
        for (uint32_t j = 0; j < profile->types.count && *column != i; j++)
            if (is_same_type(merger->sum, merger->sum->types.items[i], profile,
                             profile->types.items[j]) &&
                (merger->facts.is_service || profile_has_type(profile, j)))
                *column = j;
        any_left |= *column != PROFILE_NONE;
    }
    return any_left;
}

// As pprof does it: the earliest time, the total duration and the coarsest period.
static void add_header(struct merger *merger, const struct profile *profile) {
    struct profile *sum = merger->sum;
    if (profile->time_ns && (!sum->time_ns || profile->time_ns < sum->time_ns))
        sum->time_ns = profile->time_ns;
    if (__builtin_add_overflow(sum->duration_ns, profile->duration_ns, &sum->duration_ns))
        sum->duration_ns = INT64_MAX;
    if (profile->period > sum->period)
        sum->period = profile->period;
    if (!sum->default_type)
        sum->default_type = copier_text(&merger->copier, profile->default_type);
    if (!sum->drop_frames) {
        sum->drop_frames = copier_text(&merger->copier, profile->drop_frames);
        sum->keep_frames = copier_text(&merger->copier, profile->keep_frames);
    }
}

static bool adds_nothing(const struct merger *merger, const struct profile_value *values) {
    ARRAY_EACH (column, merger->columns)
        if (*column != PROFILE_NONE && (values[*column].amount || values[*column].variance > 0))
            return false;
    return true;
}

static bool add_samples(struct merger *merger, const struct profile *profile,
                        struct failure *failure) {
    struct profile *sum = merger->sum;
    bool may_overlap = !merger->facts.is_service && profile_fact(profile, FACT_STARTED);
    profile_text born_key = profile_find_string(profile, LABEL_BORN);
    for (size_t sample = 0; sample < profile->samples.count; sample++) {
        const struct profile_value *values = profile_values(profile, sample);
        if (adds_nothing(merger, values))
            continue;
        uint32_t target = copier_sample(&merger->copier, &profile->samples.items[sample]);
        const struct profile_label *born = profile_find_label(profile, sample, born_key);
        for (size_t i = 0; i < merger->columns.count; i++) {
            if (merger->columns.items[i] == PROFILE_NONE)
                continue;
            struct profile_value value = values[merger->columns.items[i]];
            struct profile_value *total = &profile_values(sum, target)[i];
            merger->magnitudes[i] += fabs((double)value.amount);
            if (merger->magnitudes[i] >= (double)INPUT_MAX_TOTAL)
                return fail(failure, "the sum would pass the limit of 2^62");
            total->amount += value.amount;
            total->variance += value.variance;
            if (may_overlap && value.variance > 0)
                overlap_add(&merger->current, total - sum->values.items, born ? born->number : -1,
                            value.variance);
        }
    } // The profile's indices have 32 bits.
    return !sum->out_of_memory || fail(failure, "the sum would be too large");
}

// Replaces `*previous` with the profile's fact, and says whether they were the same.
static bool repeats_fact(char **previous, const struct profile *profile, const char *key) {
    const char *value = profile_fact(profile, key);
    bool repeats = value && *previous && strcmp(value, *previous) == 0;
    free(*previous);
    *previous = value ? strdup(value) : NULL;
    return repeats;
}

static void account_for_overlap(struct merger *merger, const struct profile *profile) {
    bool is_same_run = repeats_fact(&merger->previous_run, profile, FACT_RUN);
    if (repeats_fact(&merger->previous_started, profile, FACT_STARTED))
        overlap_correct(&merger->current, &merger->previous, is_same_run, merger->sum);
    overlap_end(&merger->previous);
    merger->previous = merger->current;
    merger->current = (struct overlap){0};
}

bool merger_add(struct merger *merger, const struct profile *profile, struct failure *failure) {
    struct profile *sum = merger->sum;
    copier_set_source(&merger->copier, profile);
    if (sum->types.count == 0)
        start_from(merger, profile);
    if (!match_columns(merger, profile))
        return fail(failure, "it has no sample type in common with the files before it");
    add_header(merger, profile);
    if (!add_samples(merger, profile, failure))
        return false;
    account_for_overlap(merger, profile);
    merge_facts_add(&merger->facts, profile);
    return true;
}

static void drop_unshared_columns(struct merger *merger) {
    struct profile *sum = merger->sum;
    size_t width = merger->columns.count, values_kept = 0, types_kept = 0;
    for (size_t i = 0; width && i < sum->values.count; i++)
        if (merger->columns.items[i % width] != PROFILE_NONE)
            sum->values.items[values_kept++] = sum->values.items[i];
    for (size_t i = 0; i < width; i++) {
        struct profile_type type = sum->types.items[i];
        if (merger->columns.items[i] != PROFILE_NONE) {
            sum->types.items[types_kept++] = type;
            continue;
        }
        profile_add_fact(sum, FACT_WARNING, "%s is left out: not every merged profile has it",
                         profile_string(sum, type.name));
        if (sum->default_type == type.name)
            sum->default_type = 0;
    }
    sum->values.count = values_kept;
    sum->types.count = types_kept;
}

struct profile *merger_end(struct merger *merger) {
    struct profile *sum = merger->sum;
    merge_facts_end(&merger->facts, sum);
    drop_unshared_columns(merger);
    copier_end(&merger->copier);
    overlap_end(&merger->current);
    overlap_end(&merger->previous);
    free(merger->columns.items);
    free(merger->previous_started);
    free(merger->previous_run);
    free(merger);
    return sum;
}
