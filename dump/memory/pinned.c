// A slab stays resident for as long as one of its objects lives. So each live object is charged an
// equal share of its slab's free bytes, and a sample that much for each object that it stands for.
#include "dump/memory/pinned.h"

#include "dump/base/golden_ratio.h"
#include "dump/ledger/ledger_scan.h"
#include "dump/memory/jemalloc_counters.h"

#include <stdlib.h>
#include <string.h>

// Each look-up takes three system calls. Of more samples than this, a random half is kept, as often
// as it takes. At the default rate that begins at 4 GiB of small objects.
enum { MOST_LOOKED_UP = 8192 };

struct gathering {
    struct jemalloc_heap heap;
    uint64_t free_bytes[JEMALLOC_SMALL_CLASSES_MAX];
    ARRAY(struct ledger_sample) samples;
    unsigned halvings;
};

static bool survives(const struct ledger_sample *sample, unsigned halvings) {
    return !halvings || (sample->born * GOLDEN_MULTIPLIER) >> (64 - halvings) == 0;
}

static void halve(struct gathering *gathering) {
    size_t kept = 0;
    gathering->halvings++;
    ARRAY_EACH (sample, gathering->samples)
        if (survives(sample, gathering->halvings))
            gathering->samples.items[kept++] = *sample;
    memset(gathering->samples.items + kept, 0,
           (gathering->samples.count - kept) * sizeof(struct ledger_sample));
    gathering->samples.count = kept;
}

static enum ledger_status gather(void *context, const struct scanned_record *record) {
    enum { MOST_HALVINGS = 24 }; // only a damaged ledger, whose births repeat, gets so far
    struct gathering *gathering = context;
    const struct ledger_sample *sample = record->fields;
    const struct jemalloc_heap *heap = &gathering->heap;
    if (!sample->born || sample->born == LEDGER_BORN_REWRITING ||
        sample->size > heap->small_classes[heap->layout->small_class_count - 1].object_bytes)
        return LEDGER_OK;
    while (gathering->samples.count == MOST_LOOKED_UP && gathering->halvings < MOST_HALVINGS)
        halve(gathering);
    if (gathering->samples.count < MOST_LOOKED_UP && survives(sample, gathering->halvings))
        gathering->samples.items[gathering->samples.count++] = *sample;
    return LEDGER_OK;
}

static bool add_claim(struct pins *pins, const struct gathering *gathering,
                      const struct ledger_sample *sample) {
    struct jemalloc_slab slab;
    if (!jemalloc_find_slab(&gathering->heap, sample->address, &slab) || !slab.free_count)
        return true;
    struct pinned_class *class = &pins->classes.items[slab.class_number];
    double objects = sample->size ? (double)sample->weight_bytes / (double)sample->size : 1;
    objects *= 1U << gathering->halvings;
    double bytes = objects * (double)class->object_bytes * slab.free_count / slab.used_count;
    struct pin *pin = ARRAY_EXTEND(pins->list, 1);
    if (!pin)
        return false;
    *pin = (struct pin){.born = sample->born,
                        .site = sample->site,
                        .labelled_site = sample->labelled_site,
                        .class = slab.class_number,
                        .bytes = bytes,
                        .variance = objects > 1 ? bytes * bytes * (1 - 1 / objects) : 0};
    class->claimed_bytes += bytes;
    return true;
}

static bool measure(struct pins *pins, struct gathering *gathering,
                    const struct ledger_source *ledger) {
    const struct jemalloc_heap *heap = &gathering->heap;
    struct ledger_scan scan = {.source = ledger};
    bool is_read = ARRAY_RESERVE(gathering->samples, MOST_LOOKED_UP) &&
                   ledger_scan(&scan, LEDGER_SAMPLES, gather, gathering) == LEDGER_OK &&
                   jemalloc_read_slab_free_bytes(heap, gathering->free_bytes) &&
                   ARRAY_EXTEND(pins->classes, heap->layout->small_class_count);
    ledger_scan_end(&scan);
    for (size_t i = 0; is_read && i < pins->classes.count; i++)
        pins->classes.items[i] = (struct pinned_class){heap->small_classes[i].object_bytes,
                                                       (double)gathering->free_bytes[i], 0};
    ARRAY_EACH (sample, gathering->samples) {
        is_read = is_read && add_claim(pins, gathering, sample);
        // In the program, a copy that stayed would hide a lost object from a scan.
        *(volatile uint64_t *)&sample->address = 0;
    }
    return is_read;
}

void pins_measure(struct pins *pins, const struct ledger_source *ledger,
                  struct memory_source memory) {
    *pins = (struct pins){0};
    struct ledger_header *header = malloc(sizeof *header); // the caller's stack may be small
    struct gathering *gathering = calloc(1, sizeof *gathering);
    if (header && gathering && ledger_read_header(ledger, header) == LEDGER_OK &&
        header->addresses[LEDGER_ADDRESS_JEMALLOC] &&
        jemalloc_open(&gathering->heap, memory, header->addresses[LEDGER_ADDRESS_JEMALLOC]) ==
            JEMALLOC_OK &&
        !measure(pins, gathering, ledger))
        pins_end(pins);
    if (gathering)
        free(gathering->samples.items);
    free(gathering);
    free(header);
}

void pins_end(struct pins *pins) {
    free(pins->list.items);
    free(pins->classes.items);
    *pins = (struct pins){0};
}

enum ledger_status snapshot_read_with_pins(const struct ledger_source *ledger,
                                           struct memory_source memory, struct snapshot *snapshot) {
    struct pins pins;
    struct ledger_source source = *ledger;
    pins_measure(&pins, ledger, memory);
    source.pins = &pins;
    enum ledger_status status = snapshot_read(&source, snapshot);
    pins_end(&pins);
    return status;
}
