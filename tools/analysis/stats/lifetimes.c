#include "tools/analysis/stats/lifetimes.h"

#include "dump/base/ledger_format.h"
#include "tools/analysis/stats/facts.h"
#include "tools/base/memory.h"

#include <math.h>
#include <string.h>

struct finder {
    const struct profile *profile;
    struct measure allocated;
    size_t live, freed, temporary; // columns; the first may be NO_TYPE
    profile_text lifetime_key, smallest_key, largest_key, size_key;
    struct lifetime_row *by_name;
    struct callers *callers;
};

bool has_lifetimes(const struct profile *profile) {
    return find_type(profile, TYPE_FREED_OBJECTS) != NO_TYPE &&
           find_type(profile, TYPE_TEMPORARY_OBJECTS) != NO_TYPE &&
           find_type(profile, KINDS[HEAP_ALLOC_OBJECTS].name) != NO_TYPE;
}

double allocating_time_ns(const struct profile *profile) {
    if (!sole_fact(profile, FACT_UPTIME))
        return NAN;
    double time_ns =
        profile->duration_ns > 0 ? (double)profile->duration_ns : number_fact(profile, FACT_UPTIME);
    return time_ns > 0 ? time_ns : NAN;
}

// pprof's writer leaves out a label whose number is 0.
static int64_t number_of(const struct finder *finder, size_t sample, profile_text key,
                         int64_t absent) {
    const struct profile_label *label = profile_find_label(finder->profile, sample, key);
    return label && !label->text && label->number >= 0 ? label->number : absent;
}

static int64_t amount_of(const struct finder *finder, size_t sample, size_t column) {
    int64_t amount = column == NO_TYPE ? 0 : profile_values(finder->profile, sample)[column].amount;
    return amount > 0 ? amount : 0;
}

static void add_bar(histogram *bars, int64_t low, int64_t high, int64_t objects) {
    *APPEND(*bars) = (struct histogram_bar){low, high, objects};
}

static void add_sample(struct finder *finder, struct namer *namer, size_t sample) {
    struct estimate allocated = estimate_of(&finder->allocated, sample);
    int64_t live = amount_of(finder, sample, finder->live);
    int64_t freed = amount_of(finder, sample, finder->freed);
    if (allocated.amount <= 0 && !live && !freed)
        return;
    struct named_stack stack = namer_stack(namer, sample);
    if (!stack.count)
        return;
    struct lifetime_row *row = &finder->by_name[stack.names[0]];
    if (allocated.amount > 0) {
        estimate_add(&row->allocations, &allocated);
        callers_add(finder->callers, stack, allocated.amount);
    }
    int64_t size = number_of(finder, sample, finder->size_key, -1);
    if (live && size >= 0)
        add_bar(&row->sizes, size, size, live);
    if (!freed)
        return;
    row->freed += freed;
    row->temporary += amount_of(finder, sample, finder->temporary);
    int64_t lifetime_ns = number_of(finder, sample, finder->lifetime_key, 0);
    int64_t smallest = number_of(finder, sample, finder->smallest_key, 0);
    add_bar(&row->lifetimes, lifetime_ns, lifetime_ns, freed);
    add_bar(&row->sizes, smallest, number_of(finder, sample, finder->largest_key, smallest), freed);
}

static int compare_bars(const void *left, const void *right) {
    const struct histogram_bar *a = left, *b = right;
    return (a->low > b->low) - (a->low < b->low);
}

static void sort_bars(histogram *bars) {
    SORT(*bars, compare_bars);
}

static void join_sorted_bars(histogram *bars) {
    size_t kept = 0;
    ARRAY_EACH (bar, *bars) {
        struct histogram_bar *last = kept ? &bars->items[kept - 1] : NULL;
        if (!last || ledger_bucket_of(last->low) != ledger_bucket_of(bar->low)) {
            bars->items[kept++] = *bar;
            continue;
        }
        last->objects += bar->objects;
        last->high = bar->high > last->high ? bar->high : last->high;
    }
    bars->count = kept;
}

// Objects that are still live count as living longer than any that were freed. Leaving them out
// would make a row that keeps nearly everything look short-lived.
static double median_of(const histogram *sorted, double objects) {
    double so_far = 0;
    ARRAY_EACH (bar, *sorted)
        if ((so_far += (double)bar->objects) >= objects / 2)
            return (double)bar->low;
    return NAN;
}

static void finish_row(struct lifetime_row *row) {
    double objects = fmax((double)row->allocations.amount, (double)row->freed);
    row->temporary_share = fmin((double)row->temporary / objects, 1);
    row->freed_share = (double)row->freed / objects;
    sort_bars(&row->lifetimes);
    sort_bars(&row->sizes);
    row->median_ns = median_of(&row->lifetimes, objects);
    join_sorted_bars(&row->lifetimes);
    join_sorted_bars(&row->sizes);
}

static int compare_rows(const void *left, const void *right) {
    const struct lifetime_row *a = left, *b = right;
    int order = larger_first(a->allocations.amount, b->allocations.amount);
    return order ? order : strcmp(a->name, b->name);
}

static void row_end(struct lifetime_row *row) {
    free(row->lifetimes.items);
    free(row->sizes.items);
}

// For n samples of one weight, the square of their sum is about n times its variance.
bool has_few_samples(const struct lifetime_row *row) {
    double amount = (double)row->allocations.amount;
    return amount * amount < FEWEST_SAMPLES_FOR_SHARES * row->allocations.gains.variance;
}

void find_lifetime_rows(const struct profile *profile, struct namer *namer, lifetime_rows *rows) {
    struct finder finder = {
        .profile = profile,
        .allocated = measure_of(profile, find_type(profile, KINDS[HEAP_ALLOC_OBJECTS].name)),
        .live = find_type(profile, KINDS[HEAP_INUSE_OBJECTS].name),
        .freed = find_type(profile, TYPE_FREED_OBJECTS),
        .temporary = find_type(profile, TYPE_TEMPORARY_OBJECTS),
        .lifetime_key = profile_find_string(profile, LABEL_LIFETIME),
        .smallest_key = profile_find_string(profile, LABEL_SMALLEST),
        .largest_key = profile_find_string(profile, LABEL_LARGEST),
        .size_key = profile_find_string(profile, LABEL_BYTES),
        .by_name = calloc(namer_count(namer) + 1, sizeof *finder.by_name),
        .callers = callers_new(namer_count(namer)),
    };
    for (size_t sample = 0; sample < profile->samples.count; sample++)
        add_sample(&finder, namer, sample);
    for (uint32_t name = 0; name < namer_count(namer); name++) {
        struct lifetime_row *found = &finder.by_name[name];
        if (!found->allocations.amount && !found->freed) {
            row_end(found);
            continue;
        }
        struct lifetime_row *row = APPEND(*rows);
        *row = *found;
        row->name = namer_text(namer, name);
        row->callers = callers_chain(finder.callers, name, namer_pool(namer));
        finish_row(row);
    }
    SORT(*rows, compare_rows);
    callers_free(finder.callers);
    free(finder.by_name);
}

void lifetime_rows_end(lifetime_rows *rows) {
    ARRAY_EACH (row, *rows)
        row_end(row);
    free(rows->items);
}
