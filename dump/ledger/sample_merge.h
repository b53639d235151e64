// Adds samples to a snapshot, and folds together exact ones of one site and size that were born in
// the same span of time. They have no error to keep apart, and at rate 1 there are millions.
#pragma once

#include "dump/ledger/snapshot.h"
#include "dump/profile/hash_index.h"

struct sample_merge {
    bool is_off;
    unsigned span_bits;      // of a birth time
    struct hash_index index; // of the exact samples
};

// The spans depend on the ledger and not on the clock, so a quiet heap always reads the same.
struct sample_merge sample_merge_for(uint64_t latest_born);
enum ledger_status sample_merge_add(struct sample_merge *merge, struct snapshot *snapshot,
                                    const struct snapshot_sample *sample);
void sample_merge_end(struct sample_merge *merge);
