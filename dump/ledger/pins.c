// A few samples can claim much, so a class's claims are scaled down to the free bytes that it has.
// They are never scaled up: where the true culprit left no sample, that would give its whole class
// to an innocent, dense table.
#include "dump/ledger/pins.h"

#include "dump/ledger/read_records.h"

#include <math.h>

// NULL if the sample is in another part of the ledger, or has gone with its labels.
static struct snapshot_site *site_of(const struct pin *pin, const struct site_reading *heap) {
    uint32_t index = site_index_of_sample(heap, pin->site, pin->labelled_site, pin->born);
    return index == PROFILE_NONE ? NULL : &heap->result->items[index];
}

// A sample of Python's pools is in a slab itself, but the objects that it stands for are not.
static void withdraw_pooled_claims(struct pins *pins, const struct site_reading *heap) {
    ARRAY_EACH (pin, pins->list) {
        const struct snapshot_site *site = site_of(pin, heap);
        if (site && site->is_pooled) {
            pins->classes.items[pin->class].claimed_bytes -= pin->bytes;
            pin->bytes = pin->variance = 0;
        }
    }
}

enum ledger_status place_pins(struct pins *pins, const struct site_reading *heap) {
    withdraw_pooled_claims(pins, heap);
    ARRAY_EACH (pin, pins->list) {
        struct snapshot_site *site = site_of(pin, heap);
        struct pinned_class *class = &pins->classes.items[pin->class];
        if (!site)
            continue;
        double scale = fmin(1, class->free_bytes / fmax(class->claimed_bytes, 1));
        site->pinned_bytes += scale * pin->bytes;
        site->pinned_variance += scale * scale * pin->variance;
        class->free_bytes = fmax(class->free_bytes - scale * pin->bytes, 0);
        class->claimed_bytes -= pin->bytes;
    }
    struct pinned_class *rest = ARRAY_EXTEND(heap->snapshot->unexplained, pins->classes.count);
    if (!rest)
        return LEDGER_NO_MEMORY;
    memcpy(rest, pins->classes.items, pins->classes.count * sizeof *rest);
    return LEDGER_OK;
}
