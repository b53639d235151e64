#include "sampler/heap/lifetimes.h"

// The lanes append to one block. With a block each, they would crowd the stacks out of a small
// ledger.
static struct lock lock; // guards the two below
static struct ledger_appender appender;
static uint64_t appended_bytes;

// Stacks matter more, so cells get only a share of the cap, less what its blocks cannot be filled
// to.
static uint64_t budget_bytes(void) {
    enum { BUDGET_SHARE = 32 };
    uint64_t blocks = ledger->cap_bytes / BUDGET_SHARE / LEDGER_BLOCK_BYTES;
    return blocks * (LEDGER_BLOCK_BYTES - sizeof(struct ledger_lifetimes));
}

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

static struct ledger_lifetimes *add_cell(const struct ledger_lifetimes *content) {
    struct ledger_lifetimes *cell = NULL;
    if (SHARED(appended_bytes) + sizeof *cell > budget_bytes())
        return NULL;
    lock_take(&lock);
    if ((cell = ledger_reserve(&appender, LEDGER_LIFETIMES, sizeof *cell, LEDGER_ORDINARY))) {
        *cell = *content;
        ledger_publish(&appender, sizeof *cell);
        SHARE(appended_bytes, appended_bytes + sizeof *cell);
    }
    lock_release(&lock);
    return cell;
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
        return;
    }
    struct ledger_lifetimes first = {
        .link.hash = hash, .site = sample->site, .buckets = buckets, .smallest = UINT64_MAX};
    count_in(&first, sample, lifetime_ns, is_temporary);
    if ((cell = add_cell(&first)))
        chains_add(&table->cells, &cell->link);
    else
        ledger_count(&ledger->dropped_lifetimes, 1);
}
