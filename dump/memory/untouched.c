// Systematic sampling of the live heap's pages. Think of the live samples laid end to end, each
// stretched to the bytes that it stands for. That line is cut into equal steps, and the kernel is
// asked about one page in each. A page that is not resident counts for its whole step. The number
// of steps is fixed, so the cost does not grow with the heap.
#include "dump/memory/untouched.h"

#include "dump/ledger/ledger_scan.h"

#include <math.h>

#define STEPS 2048                 // gives a standard error of at most 1.1% of the heap
#define SHORTEST_STEP (64.0 * KIB) // a small heap is not worth that many system calls
#define MOST_PROBES (4 * STEPS)    // the heap may be growing, or the ledger damaged
#define LARGEST_RESULT 0x1p62      // a damaged ledger must not overflow the conversion
// Further than this from jemalloc's count, the samples differ for some reason other than chance.
#define CHANCE_DEVIATIONS 4
#define GOLDEN_RATIO 1.618033988749895

// There are two such lines: one of the bytes that were requested, and one of the padding after
// them.
struct line {
    double covered; // its length so far
    unsigned probes;
    double untouched;
};

struct probing {
    struct page_counter *counter;
    const struct size_classes *classes;
    double step;
    struct line requested, padding;
    double variance, untouched_variance; // of the weights
};

// Probes at equal distances could fall on the same spot of every object in an array. So each is
// moved within its step by a multiple of the golden ratio, which fits no regular pattern.
static double next_probe(const struct probing *probing, const struct line *line) {
    double turns = (line->probes + 1) * GOLDEN_RATIO;
    return (line->probes + turns - floor(turns)) * probing->step;
}

// The `length` bytes at `start` stand for `copies` times as many.
static void probe_part(struct probing *probing, struct line *line, uint64_t start, uint64_t length,
                       double copies) {
    double from = line->covered;
    line->covered += (double)length * copies;
    for (; next_probe(probing, line) < line->covered && line->probes < MOST_PROBES;
         line->probes++) {
        uint64_t address = start + (uint64_t)((next_probe(probing, line) - from) / copies);
        double variance = probing->step * (double)length * (copies - 1);
        probing->variance += variance;
        if (resident_between(probing->counter, address, address + 1))
            continue;
        line->untouched += probing->step;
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

// The samples' total differs by chance from jemalloc's exact count. Some of that error lies in the
// untouched part, in proportion to its share of the variance. Returns the factor that takes it out.
static double correction(const struct probing *probing, uint64_t held_bytes) {
    if (probing->untouched_variance <= 0)
        return 1;
    double error = (double)held_bytes - probing->requested.covered - probing->padding.covered;
    double most = CHANCE_DEVIATIONS * sqrt(probing->variance);
    double share = fmax(-most, fmin(error, most)) * probing->untouched_variance / probing->variance;
    return fmax(1 + share / (probing->requested.untouched + probing->padding.untouched), 0);
}

bool untouched_estimate(const struct ledger_source *source, uint64_t live_bytes,
                        bool has_pooled_samples, struct page_counter *counter,
                        const struct allocator_state *allocator, struct untouched *untouched) {
    struct probing probing = {.counter = counter,
                              .classes = &allocator->classes,
                              .step = fmax((double)live_bytes / STEPS, SHORTEST_STEP)};
    struct ledger_scan scan = {.source = source};
    enum ledger_status status = ledger_scan(&scan, LEDGER_SAMPLES, probe_sample, &probing);
    ledger_scan_end(&scan);
    // Samples of Python's pools stand for bytes that jemalloc does not count.
    double factor = allocator->has_counters && !has_pooled_samples
                        ? correction(&probing, jemalloc_held_bytes(&allocator->counters))
                        : 1;
    untouched->requested_bytes =
        (uint64_t)fmin(probing.requested.untouched * factor, LARGEST_RESULT);
    untouched->padding_bytes = (uint64_t)fmin(probing.padding.untouched * factor, LARGEST_RESULT);
    return status == LEDGER_OK && !counter->failed;
}
