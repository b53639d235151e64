#include "dump/ledger/sample_merge.h"

#include <stdlib.h>

// The run is cut into at most this many spans, so a merged birth is off by under 2% of its length.
enum { MOST_SPANS = 128 };

struct sample_merge sample_merge_for(uint64_t latest_born) {
    struct sample_merge merge = {0};
    while (latest_born >> merge.span_bits >= MOST_SPANS)
        merge.span_bits++;
    return merge;
}

static bool belong_together(const struct snapshot_sample *a, const struct snapshot_sample *b,
                            unsigned span_bits) {
    return a->site == b->site && a->labelled_site == b->labelled_site && a->size == b->size &&
           a->is_recycled == b->is_recycled && a->born >> span_bits == b->born >> span_bits;
}

enum ledger_status sample_merge_add(struct sample_merge *merge, struct snapshot *snapshot,
                                    const struct snapshot_sample *sample) {
    if (!merge->is_off && sample->weight_objects == 1 && sample->weight_bytes == sample->size) {
        uint64_t key[] = {(uint64_t)sample->site << 32 | sample->labelled_site, sample->size,
                          sample->born >> merge->span_bits};
        struct hash_search search = {.hash = hash_bytes(key, sizeof key)};
        while (hash_index_next(&merge->index, &search)) {
            struct snapshot_sample *merged = &snapshot->samples.items[search.item];
            if (!belong_together(merged, sample, merge->span_bits))
                continue;
            merged->born = sample->born < merged->born ? sample->born : merged->born;
            merged->weight_bytes += sample->weight_bytes;
            merged->weight_objects = ++merged->count;
            return merged->weight_bytes <= LEDGER_VALUE_MAX ? LEDGER_OK : LEDGER_DAMAGED;
        }
        if (!hash_index_add(&merge->index, search.hash, (uint32_t)snapshot->samples.count))
            return LEDGER_NO_MEMORY;
    }
    struct snapshot_sample *added = ARRAY_EXTEND(snapshot->samples, 1);
    if (!added)
        return LEDGER_NO_MEMORY;
    *added = *sample;
    return LEDGER_OK;
}

void sample_merge_end(struct sample_merge *merge) {
    free(merge->index.slots);
}
