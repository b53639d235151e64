#include "tools/analysis/stats/rows.h"

#include "tools/analysis/stats/recycling.h"
#include "tools/base/key_table.h"
#include "tools/base/memory.h"

#include <stdlib.h>
#include <string.h>

struct row_sums {
    struct estimate flat, cum;
    int64_t recycled;   // of `flat`
    size_t last_sample; // plus one: the last that counted towards `cum`, so recursion counts once
};

static void sum_samples(const struct measure *measure, struct namer *namer,
                        struct row_sums *sums_by_name, struct callers *callers) {
    profile_text recycled = recycled_key(measure->profile, namer);
    for (size_t sample = 0; sample < measure->profile->samples.count; sample++) {
        struct estimate value = estimate_of(measure, sample);
        struct named_stack stack =
            value.amount ? namer_stack(namer, sample) : (struct named_stack){0};
        if (stack.count == 0)
            continue;
        callers_add(callers, stack, value.amount);
        estimate_add(&sums_by_name[stack.names[0]].flat, &value);
        if (is_recycled_sample(measure->profile, sample, recycled))
            sums_by_name[stack.names[0]].recycled += value.amount;
        for (size_t i = 0; i < stack.count; i++) {
            struct row_sums *sums = &sums_by_name[stack.names[i]];
            if (sums->last_sample != sample + 1)
                estimate_add(&sums->cum, &value);
            sums->last_sample = sample + 1;
        }
    }
}

static int compare_rows(const void *left, const void *right, void *order) {
    const struct row *a = left, *b = right;
    int by_flat = larger_first(a->flat.amount, b->flat.amount);
    int by_cum = larger_first(a->cum.amount, b->cum.amount);
    if (by_cum && (!by_flat || *(enum row_order *)order == ORDER_BY_CUM))
        return by_cum;
    return by_flat ? by_flat : strcmp(a->name, b->name);
}

void find_rows(const struct measure *measure, struct namer *namer, enum row_order order,
               row_list *rows) {
    struct row_sums *sums_by_name = calloc(namer_count(namer), sizeof *sums_by_name);
    struct callers *callers = callers_new(namer_count(namer));
    sum_samples(measure, namer, sums_by_name, callers);
    for (uint32_t name = 0; name < namer_count(namer); name++) {
        if (!sums_by_name[name].flat.amount && !sums_by_name[name].cum.amount)
            continue;
        struct row *row = APPEND(*rows);
        *row = (struct row){
            namer_text(namer, name), sums_by_name[name].flat, sums_by_name[name].cum,
            callers_chain(callers, name, namer_pool(namer)),
            is_mostly_recycled(sums_by_name[name].recycled, sums_by_name[name].flat.amount)};
    }
    if (rows->count)
        qsort_r(rows->items, rows->count, sizeof *rows->items, compare_rows, &order);
    callers_free(callers);
    free(sums_by_name);
}

static int compare_traces(const void *left, const void *right) {
    const struct trace *a = left, *b = right;
    int by_amount = larger_first(a->sum.amount, b->sum.amount);
    return by_amount ? by_amount : (a->sample > b->sample) - (a->sample < b->sample);
}

void find_traces(const struct measure *measure, struct namer *namer, trace_list *traces) {
    struct key_table stacks = {0};
    for (size_t sample = 0; sample < measure->profile->samples.count; sample++) {
        struct estimate value = estimate_of(measure, sample);
        if (!value.amount)
            continue;
        struct named_stack stack = namer_stack(namer, sample);
        uint32_t number = key_table_add(&stacks, stack.names, stack.count * sizeof *stack.names);
        if (number == traces->count)
            APPEND(*traces)->sample = sample;
        estimate_add(&traces->items[number].sum, &value);
    }
    SORT(*traces, compare_traces);
    key_table_end(&stacks);
}
