#include "tools/analysis/stats/rows.h"

#include "dump/profile/hash_index.h"
#include "tools/base/memory.h"

#include <stdlib.h>
#include <string.h>

struct row_sums {
    struct estimate flat, cum;
    size_t last_sample; // plus one: the last that counted towards `cum`, so recursion counts once
};

static bool sum_samples(const struct measure *measure, struct namer *namer,
                        struct row_sums *sums_by_name, struct callers *callers) {
    for (size_t sample = 0; sample < measure->profile->samples.count; sample++) {
        struct estimate value = estimate_of(measure, sample);
        struct named_stack stack =
            value.amount ? namer_stack(namer, sample) : (struct named_stack){0};
        if (stack.count == 0)
            continue;
        if (!callers_add(callers, stack, value.amount))
            return false;
        estimate_add(&sums_by_name[stack.names[0]].flat, &value);
        for (size_t i = 0; i < stack.count; i++) {
            struct row_sums *sums = &sums_by_name[stack.names[i]];
            if (sums->last_sample != sample + 1)
                estimate_add(&sums->cum, &value);
            sums->last_sample = sample + 1;
        }
    }
    return true;
}

static int compare_rows(const void *left, const void *right, void *order) {
    const struct row *a = left, *b = right;
    int by_flat = larger_first(a->flat.amount, b->flat.amount);
    int by_cum = larger_first(a->cum.amount, b->cum.amount);
    if (by_cum && (!by_flat || *(enum row_order *)order == ORDER_BY_CUM))
        return by_cum;
    return by_flat ? by_flat : strcmp(a->name, b->name);
}

bool find_rows(const struct measure *measure, struct namer *namer, enum row_order order,
               row_list *rows) {
    struct row_sums *sums_by_name = calloc(namer_count(namer), sizeof *sums_by_name);
    struct callers *callers = callers_new(namer_count(namer));
    bool has_memory = sums_by_name && callers && sum_samples(measure, namer, sums_by_name, callers);
    for (uint32_t name = 0; has_memory && name < namer_count(namer); name++) {
        if (!sums_by_name[name].flat.amount && !sums_by_name[name].cum.amount)
            continue;
        struct row *row = APPEND(*rows);
        has_memory = row;
        if (row)
            *row = (struct row){namer_text(namer, name), sums_by_name[name].flat,
                                sums_by_name[name].cum,
                                callers_chain(callers, name, namer_pool(namer))};
    }
    if (rows->count)
        qsort_r(rows->items, rows->count, sizeof *rows->items, compare_rows, &order);
    callers_free(callers);
    free(sums_by_name);
    return has_memory;
}

struct trace_finder {
    trace_list *traces;
    struct hash_index index;
    ARRAY(uint32_t) names; // of the stack in hand, since the namer keeps only one
};

// Finds the trace with this sample's stack of names, or adds one. NULL when memory runs out.
static struct trace *trace_of(struct trace_finder *finder, struct namer *namer, size_t sample) {
    struct named_stack stack = namer_stack(namer, sample);
    size_t size = stack.count * sizeof *stack.names;
    finder->names.count = 0;
    if (!ARRAY_EXTEND(finder->names, stack.count))
        return NULL;
    memcpy(finder->names.items, stack.names, size);
    struct hash_search search = {.hash = hash_bytes(stack.names, size)};
    while (hash_index_next(&finder->index, &search)) {
        struct trace *trace = &finder->traces->items[search.item];
        struct named_stack known = namer_stack(namer, trace->sample);
        if (known.count == stack.count && memcmp(known.names, finder->names.items, size) == 0)
            return trace;
    }
    struct trace *trace = APPEND(*finder->traces);
    if (!trace || !hash_index_add(&finder->index, search.hash, finder->traces->count - 1))
        return NULL;
    trace->sample = sample;
    return trace;
}

static int compare_traces(const void *left, const void *right) {
    const struct trace *a = left, *b = right;
    int by_amount = larger_first(a->sum.amount, b->sum.amount);
    return by_amount ? by_amount : (a->sample > b->sample) - (a->sample < b->sample);
}

bool find_traces(const struct measure *measure, struct namer *namer, trace_list *traces) {
    struct trace_finder finder = {.traces = traces};
    bool has_memory = true;
    for (size_t sample = 0; has_memory && sample < measure->profile->samples.count; sample++) {
        struct estimate value = estimate_of(measure, sample);
        if (!value.amount)
            continue;
        struct trace *trace = trace_of(&finder, namer, sample);
        has_memory = trace;
        if (trace)
            estimate_add(&trace->sum, &value);
    }
    if (traces->count)
        qsort(traces->items, traces->count, sizeof *traces->items, compare_traces);
    free(finder.index.slots);
    free(finder.names.items);
    return has_memory;
}
