// Lets a recording of time see each thread's labels: dump/base/label_format.h says how.
// Nothing here calls malloc, waits for a lock or changes errno.
#pragma once

#include "dump/base/label_format.h"
#include "sampler/sampler.h"

extern const struct sampler_client LABEL_RING_CLIENT;

__attribute__((visibility("hidden"))) extern struct label_registry label_registry;

// Lists a state that is new. It must never be freed.
void label_ring_list(struct label_state *state);
// Makes a listed state the calling thread's.
void label_ring_claim(struct label_state *state);
// Ends that. The state keeps the thread's id, for samples that are still to be read.
void label_ring_disown(void);

void label_ring_save(struct label_state *state);

// Call it before each change. Outside a recording it is one branch.
static inline void label_ring_before_change(struct label_state *state) {
    uint64_t lease_end_ns = __atomic_load_n(&label_registry.lease_end_ns, __ATOMIC_RELAXED);
    if (__builtin_expect((lease_end_ns | state->ring) != 0, 0))
        label_ring_save(state);
}
