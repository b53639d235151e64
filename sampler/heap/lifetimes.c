#include "sampler/heap/lifetimes.h"

// Cells are a nicety, so together they get only this share of the cap, and leave the rest to
// stacks.
enum { BUDGET_SHARE = 16 };

static uint64_t appended_bytes; // in all lanes

static void count_in(struct ledger_lifetimes *cell, const struct ledger_sample *sample,
                     uint64_t lifetime_ns, bool is_temporary) {
    uint64_t objects = sample->weight_objects;
    double variance = (double)objects * (double)(objects - 1);
    SHARE(cell->sequence, cell->sequence + 1);
    share_pair(&cell->freed_objects, cell->freed_objects + objects,
               cell->temporary_objects + (is_temporary ? objects : 0));
    share_sum(&cell->freed_variance, variance);
    if (is_temporary)
        share_sum(&cell->temporary_variance, variance);
    share_sum(&cell->total_ns, (double)objects * (double)(int64_t)lifetime_ns);
    if (sample->size < cell->smallest)
        SHARE(cell->smallest, sample->size);
    if (sample->size > cell->largest)
        SHARE(cell->largest, sample->size);
    SHARE(cell->sequence, cell->sequence + 1);
}

static struct ledger_lifetimes *reserve_cell(struct lifetime_table *table) {
    size_t size = sizeof(struct ledger_lifetimes);
    if (SHARED(appended_bytes) + size > ledger->cap_bytes / BUDGET_SHARE)
        return NULL;
    ledger_count(&appended_bytes, size);
    return ledger_reserve(&table->appender, LEDGER_LIFETIMES, size, LEDGER_ORDINARY);
}

void lifetimes_count(struct lifetime_table *table, const struct ledger_sample *sample,
                     struct death death) {
    if (!death.time_ns)
        return;
    uint64_t lifetime_ns = death.time_ns > sample->born ? death.time_ns - sample->born : 0;
    bool is_temporary = sample->born == death.latest_born;
    uint32_t buckets = ledger_bucket_of(lifetime_ns) << 16 | ledger_bucket_of(sample->size);
    uint64_t key = (uint64_t)sample->site << 32 | buckets;
    uint32_t hash = chains_hash(&key, sizeof key, 0);
    struct ledger_lifetimes *cell = chains_first(&table->cells, hash);
    while (cell && (cell->site != sample->site || cell->buckets != buckets))
        cell = chains_next(&cell->link);
    if (cell) {
        count_in(cell, sample, lifetime_ns, is_temporary);
    } else if ((cell = reserve_cell(table))) {
        *cell = (struct ledger_lifetimes){
            .link.hash = hash, .site = sample->site, .buckets = buckets, .smallest = UINT64_MAX};
        count_in(cell, sample, lifetime_ns, is_temporary);
        chains_add(&table->cells, &cell->link);
        ledger_publish(&table->appender, sizeof *cell);
    } else {
        ledger_count(&ledger->dropped_lifetimes, 1);
    }
}
