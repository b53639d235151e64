// Lays the live samples end to end, each as long as its weight, and looks at one page in each of
// a fixed number of equal steps. So the cost does not grow with the heap.
#include "dump/memory/untouched.h"

#include "dump/ledger/ledger_scan.h"

#include <math.h>

#define STEPS 2048
#define SHORTEST_STEP (64.0 * KIB)
#define MOST_PROBES (4 * STEPS) // the heap may be growing, or the ledger damaged
#define GOLDEN_RATIO 1.618033988749895

// One of the two parts of all objects.
struct comb {
    double covered; // the weight so far
    unsigned probes;
    double untouched;
};

struct probing {
    struct page_counter *counter;
    const struct size_classes *classes;
    double step;
    struct comb requested, padding;
    double variance, untouched_variance; // of the weights
};

// Within its step, a probe lies where no regular pattern of objects can keep pace with it.
static double next_probe(const struct probing *probing, const struct comb *comb) {
    double turns = (comb->probes + 1) * GOLDEN_RATIO;
    return (comb->probes + turns - floor(turns)) * probing->step;
}

// The `length` bytes at `start` stand for `copies` times as many.
static void probe_part(struct probing *probing, struct comb *comb, uint64_t start, uint64_t length,
                       double copies) {
    double from = comb->covered;
    comb->covered += (double)length * copies;
    for (; next_probe(probing, comb) < comb->covered && comb->probes < MOST_PROBES;
         comb->probes++) {
        uint64_t address = start + (uint64_t)((next_probe(probing, comb) - from) / copies);
        double variance = probing->step * (double)length * (copies - 1);
        probing->variance += variance;
        if (resident_between(probing->counter, address, address + 1))
            continue;
        comb->untouched += probing->step;
        probing->untouched_variance += variance;
    }
}

static enum ledger_status probe_sample(void *context, const struct scanned_record *record) {
    struct probing *probing = context;
    const struct ledger_sample *sample = record->fields;
    if (!sample->born || sample->born == LEDGER_BORN_REWRITING || !sample->size)
        return LEDGER_OK;
    if (sample->size > sample->weight_bytes || sample->weight_bytes > LEDGER_VALUE_MAX)
        return LEDGER_DAMAGED;
    uint64_t spare = spare_bytes(probing->classes, sample->size);
    uint64_t shift = spare ? sample->address % spare : 0;
    double copies = (double)sample->weight_bytes / (double)sample->size;
    probe_part(probing, &probing->requested, sample->address, sample->size, copies);
    probe_part(probing, &probing->padding, sample->address - shift + sample->size,
               size_class(probing->classes, sample->size) - sample->size + spare, copies);
    return LEDGER_OK;
}

// The samples' total misses jemalloc's exact one by chance. The untouched part bears a share of
// that error, by its share of the variance.
static double correction(const struct probing *probing, uint64_t held_bytes) {
    if (probing->untouched_variance <= 0)
        return 1;
    double error = (double)held_bytes - probing->requested.covered - probing->padding.covered;
    double most = 4 * sqrt(probing->variance);
    double share = fmax(-most, fmin(error, most)) * probing->untouched_variance / probing->variance;
    return fmax(1 + share / (probing->requested.untouched + probing->padding.untouched), 0);
}

bool untouched_estimate(const struct ledger_source *source, uint64_t live_bytes,
                        struct page_counter *counter, const struct allocator_state *allocator,
                        struct untouched *untouched) {
    struct probing probing = {.counter = counter,
                              .classes = &allocator->classes,
                              .step = fmax((double)live_bytes / STEPS, SHORTEST_STEP)};
    struct ledger_scan scan = {.source = source};
    enum ledger_status status = ledger_scan(&scan, LEDGER_SAMPLES, probe_sample, &probing);
    ledger_scan_end(&scan);
    double factor = allocator->has_counters
                        ? correction(&probing, jemalloc_held_bytes(&allocator->counters))
                        : 1;
    untouched->requested_bytes = (uint64_t)fmin(probing.requested.untouched * factor, 0x1p62);
    untouched->padding_bytes = (uint64_t)fmin(probing.padding.untouched * factor, 0x1p62);
    return status == LEDGER_OK && !counter->failed;
}
