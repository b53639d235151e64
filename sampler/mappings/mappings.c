#include "sampler/mappings/mappings.h"

#include "sampler/ledger/labelled_sites.h"
#include "sampler/mappings/range_tree.h"

static struct lock lock; // guards all that follows, and the header's `mappings`
static struct range_tree tree;
static struct site_table sites = {.kind = LEDGER_MAPPING_SITES};
static struct labelled_table labelled_sites = {.kind = LEDGER_LABELLED_MAPPING_SITES};
static struct ledger_appender appender;
static ledger_ref first_unused; // records, through `range.next`

static struct ledger_mapping *unused_record(void) {
    struct ledger_mapping *record;
    if (first_unused) {
        record = ledger_at(first_unused);
        first_unused = record->range.next;
        return record;
    }
    record = ledger_reserve(&appender, LEDGER_MAPPINGS, sizeof *record, LEDGER_ORDINARY);
    if (record)
        ledger_publish(&appender, sizeof *record);
    return record;
}

static void give_back(struct ledger_mapping *record) {
    SHARE(record->range.born, 0);
    SHARE(record->range.next, first_unused);
    first_unused = ledger_ref_of(record);
}

// Counts the range as dropped, and returns false, if there is no site or no room for a record.
static bool add_record(struct address_range range, uint64_t born, struct ledger_site *site,
                       struct ledger_labelled_site *labelled) {
    uint64_t bytes = range.end - range.start;
    struct ledger_mapping *record = site ? unused_record() : NULL;
    if (!record) {
        ledger_count(&ledger->mappings.dropped_bytes, bytes);
        return false;
    }
    SHARE(record->range.born, LEDGER_BORN_REWRITING);
    SHARE(record->range.address, range.start);
    SHARE(record->range.size, bytes);
    SHARE(record->range.weight_bytes, bytes);
    SHARE(record->range.weight_objects, 1);
    SHARE(record->range.site, ledger_ref_of(site));
    SHARE(record->range.labelled_site, labelled ? ledger_ref_of(labelled) : 0);
    SHARE(record->range.born, born);
    range_tree_add(&tree, record);

    struct weight weight = {.bytes = bytes, .objects = 1};
    site_add(site, ledger->mappings.peak_number, &weight);
    if (labelled)
        site_add(&labelled->part, ledger->mappings.peak_number, &weight);
    SHARE(ledger->mappings.live_bytes, ledger->mappings.live_bytes + bytes);
    return true;
}

// Takes a record out, and puts back the parts of it that lie below and above `gap`. The old record
// goes last, so that a reader never finds those parts missing. It may find them twice.
static void cut(struct ledger_mapping *record, struct address_range gap) {
    uint64_t start = record->range.address, end = mapping_end(record), born = record->range.born;
    struct ledger_site *site = ledger_at(record->range.site);
    struct ledger_labelled_site *labelled =
        record->range.labelled_site ? ledger_at(record->range.labelled_site) : NULL;
    range_tree_remove(&tree, record);
    site_subtract(site, ledger->mappings.peak_number, 1, end - start);
    if (labelled)
        site_subtract(&labelled->part, ledger->mappings.peak_number, 1, end - start);
    SHARE(ledger->mappings.live_bytes, ledger->mappings.live_bytes - (end - start));
    if (start < gap.start)
        add_record((struct address_range){start, gap.start}, born, site, labelled);
    if (gap.end < end)
        add_record((struct address_range){gap.end, end}, born, site, labelled);
    give_back(record);
    if (labelled && labelled->part.totals.live_objects == 0)
        labelled_site_rest(&labelled_sites, labelled);
}

static void remove_locked(struct address_range range, uint64_t latest_born) {
    for (uint64_t at = range.start; at < range.end;) {
        struct ledger_mapping *record = range_tree_first_after(&tree, at);
        if (!record || record->range.address >= range.end)
            return;
        at = mapping_end(record);
        if (record->range.born <= latest_born)
            cut(record, range);
    }
}

void mappings_remove(struct address_range range, uint64_t latest_born) {
    lock_take(&lock);
    remove_locked(range, latest_born);
    lock_release(&lock);
}

void mappings_reset_peak_locked(uint64_t now_ns) {
    SHARE(ledger->mappings.peak_bytes, ledger->mappings.live_bytes);
    SHARE(ledger->mappings.peak_born, now_ns);
    SHARE(ledger->mappings.peak_number, ledger->mappings.peak_number + 1);
}

void mappings_add(struct address_range range, const struct origin *origin) {
    uint64_t now_ns = ledger_clock_ns();
    lock_take(&lock);
    remove_locked(range, UINT64_MAX);
    uint64_t latest_born = ledger->mappings.latest_born;
    uint64_t born = now_ns > latest_born ? now_ns : latest_born + 1;
    SHARE(ledger->mappings.latest_born, born);
    struct ledger_site *site = sites_find(&sites, &origin->stack);
    struct ledger_labelled_site *labelled =
        site && origin->labels.size
            ? labelled_site_for(&labelled_sites, site, &origin->labels, born)
            : NULL;
    if (!add_record(range, born, site, labelled) && labelled)
        labelled_site_rest(&labelled_sites, labelled);
    if (ledger->mappings.live_bytes > ledger->mappings.peak_bytes)
        mappings_reset_peak_locked(born);
    lock_release(&lock);
}

void mappings_lock(void) {
    lock_take(&lock);
}

void mappings_unlock(void) {
    lock_release(&lock);
}

void mappings_inherit_locked(void) {
    sites_inherit(&sites);
}

bool mappings_lock_is_stuck(void) {
    return lock_is_stuck(&lock);
}
