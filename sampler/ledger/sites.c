#include "sampler/ledger/sites.h"

static struct ledger_site *find_or_add(struct site_table *table, const struct stack *stack,
                                       enum ledger_priority priority) {
    struct ledger_site *site = chains_first(&table->by_stack, stack->hash), *inherited = NULL;
    for (; site; site = chains_next(&site->link)) {
        if (!stack_equals(stack, ledger_at(site->stack)))
            continue;
        if (!ledger_is_inherited(ledger, ledger_ref_of(site)))
            return site;
        inherited = site;
    }
    site = ledger_reserve(&table->appender, table->kind, sizeof *site, priority);
    if (!site || !(site->stack = stacks_intern(stack, priority)))
        return inherited; // in a full ledger, the right stack matters more than the right process
    site->link.hash = stack->hash;
    chains_add(&table->by_stack, &site->link);
    ledger_publish(&table->appender, sizeof *site);
    return site;
}

static struct ledger_site *overflow_site(struct site_table *table) {
    uint16_t units[STACK_UNITS(1)];
    struct stack stack = stack_finish(units, stack_put_frame(units, LEDGER_FRAME_OVERFLOW));
    return find_or_add(table, &stack, LEDGER_ESSENTIAL);
}

struct ledger_site *sites_find(struct site_table *table, const struct stack *stack) {
    struct ledger_site *site =
        stack->unit_count ? find_or_add(table, stack, LEDGER_ORDINARY) : NULL;
    if (!site && (site = overflow_site(table)))
        ledger_count(&ledger->overflow_samples, 1);
    return site;
}

bool sites_add_overflow(struct site_table *table) {
    return overflow_site(table) != NULL;
}

// A site is inherited if it lies in a block from before the fork, so new ones need a new block.
void sites_inherit(struct site_table *table) {
    table->appender.block = NULL;
}

// The sequence is a seqlock. The first change under a new high-water mark saves what was live then.
static struct ledger_totals *begin_change(struct ledger_site *site, uint64_t peak_number) {
    struct ledger_totals *totals = &site->totals;
    SHARE(site->sequence, site->sequence + 1);
    if (totals->peak_number != peak_number) {
        share_pair(&totals->peak_objects, totals->live_objects, totals->live_bytes);
        SHARE(totals->peak_number, peak_number);
    }
    return totals;
}

static void end_change(struct ledger_site *site) {
    SHARE(site->sequence, site->sequence + 1);
}

void site_add(struct ledger_site *site, uint64_t peak_number, const struct weight *weight) {
    struct ledger_totals *totals = begin_change(site, peak_number);
    share_pair(&totals->alloc_objects, totals->alloc_objects + weight->objects,
               totals->alloc_bytes + weight->bytes);
    share_sum(&totals->objects_variance, weight->objects_variance);
    share_sum(&totals->bytes_variance, weight->bytes_variance);
    share_pair(&totals->live_objects, totals->live_objects + weight->objects,
               totals->live_bytes + weight->bytes);
    end_change(site);
}

void site_subtract(struct ledger_site *site, uint64_t peak_number, uint64_t objects,
                   uint64_t bytes) {
    struct ledger_totals *totals = begin_change(site, peak_number);
    share_pair(&totals->live_objects, totals->live_objects - objects, totals->live_bytes - bytes);
    end_change(site);
}
