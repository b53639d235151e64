#include "tools/proc/snapshot_since.h"

#include "dump/base/label_list.h"
#include "dump/ledger/read_records.h"
#include "tools/base/subtract.h"

#include <stdlib.h>

enum column { OBJECTS, BYTES };

static struct site_key key_of(const struct snapshot *snapshot, const struct snapshot_site *site) {
    struct labels_key labels = {0};
    for (const char *label = snapshot->text.items + site->labels; *label; label = label_next(label))
        labels_key_add(&labels, label, label_value(label));
    uint64_t stack =
        stack_key_of(snapshot->stack_frames.items + site->frames.first, site->frames.count);
    // What was inherited stays apart from what the process allocates at the same stack.
    return (struct site_key){stack + site->is_inherited, labels_key_value(labels)};
}

static void list_amounts(const struct snapshot *snapshot, enum column column, site_amounts *list) {
    ARRAY_EXTEND(*list, snapshot->sites.count);
    for (size_t i = 0; i < list->count; i++) {
        const struct snapshot_site *site = &snapshot->sites.items[i];
        list->items[i] = (struct site_amount){
            .key = key_of(snapshot, site),
            .amount = (int64_t)(column == BYTES ? site->alloc_bytes : site->alloc_objects),
            .variance = column == BYTES ? site->bytes_variance : site->objects_variance,
            .index = i,
        };
    }
}

static void set_amount(struct snapshot_site *site, enum column column, struct site_amount value) {
    *(column == BYTES ? &site->alloc_bytes : &site->alloc_objects) = value.amount;
    *(column == BYTES ? &site->bytes_variance : &site->objects_variance) = value.variance;
}

static void subtract_column(struct snapshot *later, const struct snapshot *earlier,
                            enum column column) {
    site_amounts now = {0}, before = {0};
    list_amounts(later, column, &now);
    list_amounts(earlier, column, &before);
    subtract_amounts(&now, &before, true);
    ARRAY_EACH (site, later->sites)
        set_amount(site, column, (struct site_amount){0});
    ARRAY_EACH (change, now)
        set_amount(&later->sites.items[change->index], column, *change);
    free(now.items);
    free(before.items);
}

// A cell is never reused, so it needs no matching by stack. Its extreme sizes stay the whole run's.
static void subtract_lifetimes(struct snapshot *later, const struct snapshot *earlier) {
    ARRAY_EACH (old, earlier->lifetimes) {
        struct snapshot_lifetimes *cell = FIND_BY_REF(later->lifetimes, old->ref);
        if (!cell || cell->counts.freed_objects < old->counts.freed_objects ||
            cell->counts.temporary_objects < old->counts.temporary_objects)
            continue;
        cell->counts.freed_objects -= old->counts.freed_objects;
        cell->counts.temporary_objects -= old->counts.temporary_objects;
        cell->counts.freed_variance -= old->counts.freed_variance;
        cell->counts.temporary_variance -= old->counts.temporary_variance;
        cell->counts.total_ns -= old->counts.total_ns;
    }
}

// A window has no stack that allocated nothing in it, even if its older objects were freed then.
static void drop_lifetimes_of_idle_stacks(struct snapshot *window) {
    // The sites of one stack, under whatever labels, share its place among the frames.
    bool *has_allocated = calloc(window->stack_frames.count + 1, sizeof *has_allocated);
    ARRAY_EACH (site, window->sites)
        has_allocated[site->frames.first] |= site->alloc_objects > 0;
    ARRAY_EACH (site, window->sites)
        if (!has_allocated[site->frames.first])
            site->lifetimes = 0;
    free(has_allocated);
}

void snapshot_subtract_allocated(struct snapshot *later, const struct snapshot *earlier) {
    subtract_lifetimes(later, earlier);
    subtract_column(later, earlier, OBJECTS);
    subtract_column(later, earlier, BYTES);
    drop_lifetimes_of_idle_stacks(later);
}
