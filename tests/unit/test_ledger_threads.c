// Writers that free one another's samples while a reader reads, under ThreadSanitizer.
#include "sampler/heap/address_filter.h"
#include "tests/unit/ledger_rig.h"

#include <pthread.h>
#include <stdatomic.h>

enum { WRITERS = 4, SLOTS = 12000, STACKS = 64, LEAST_STEPS = 40000, LEAST_READS = 10 };
enum slot_state { FREE, BUSY, LIVE };

static _Atomic enum slot_state slots[SLOTS];
static atomic_ulong allocations, reads, lost_samples;

// Every field follows from the size, so a torn record shows.
static unsigned stack_for(uint64_t size) {
    return size % STACKS;
}

static unsigned label_for(uint64_t size) {
    return size % 16 == 0 ? (unsigned)size : 0;
}

static void *write_at_random(void *first_lane) {
    uint64_t seed = (uintptr_t)first_lane;
    struct lane_choice lane = {.lane = (uintptr_t)first_lane % 3};
    for (int step = 0; step < LEAST_STEPS || reads < LEAST_READS; step++) {
        size_t slot = test_random(&seed) % SLOTS;
        uint64_t size = test_random(&seed) % 1000000 + 1;
        uintptr_t address = 0x10000 + slot * 48;
        enum slot_state was = atomic_exchange(&slots[slot], BUSY);
        if (was == BUSY)
            continue;
        lost_samples += was == LIVE && !filter_may_hold((void *)address);
        bool only_frees = was == LIVE && step % 4;
        if (only_frees) {
            heap_remove(&lane, address, RIG_DEATH);
        } else {
            rig_add(&lane, address, size, stack_for(size), label_for(size),
                    heap_detach(&lane, address));
            allocations++;
        }
        slots[slot] = only_frees ? FREE : LIVE;
    }
    return NULL;
}

// Returns the allocated and the live objects.
static void read_and_check(uint64_t *allocated, uint64_t *live) {
    struct snapshot snapshot;
    assert_int_equal(snapshot_read(&OWN_LEDGER, &snapshot), LEDGER_OK);
    ARRAY_EACH (sample, snapshot.samples) {
        const struct snapshot_site *site = &snapshot.sites.items[sample->site];
        assert_int_equal(sample->weight_bytes, 2 * sample->size);
        assert_int_equal(rig_stack_of(&snapshot, site), stack_for(sample->size));
        assert_int_equal(rig_label_of(&snapshot, site), label_for(sample->size));
    }
    *allocated = *live = 0;
    ARRAY_EACH (site, snapshot.sites) {
        *allocated += site->alloc_objects / 2;
        *live += site->live_objects / 2;
    }
    snapshot_end(&snapshot);
}

TEST(readers_see_only_whole_records) {
    rig_start(8 * MIB);
    pthread_t writers[WRITERS];
    for (uintptr_t i = 0; i < WRITERS; i++)
        assert_int_equal(pthread_create(&writers[i], NULL, write_at_random, (void *)i), 0);
    uint64_t allocated = 0, live;
    for (int joined = 0; joined < WRITERS; reads++) {
        uint64_t least = allocations;
        read_and_check(&allocated, &live);
        assert_in_range(allocated, least, allocations + WRITERS);
        joined += pthread_tryjoin_np(writers[joined], NULL) == 0;
    }
    uint64_t expected_live = 0;
    for (size_t slot = 0; slot < SLOTS; slot++)
        expected_live += slots[slot] == LIVE;
    read_and_check(&allocated, &live);
    assert_int_equal(allocated, allocations);
    assert_int_equal(live, expected_live);
    assert_int_equal(lost_samples, 0);
    assert_int_equal(ledger->flags, LEDGER_LABELS_FOLDED);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(readers_see_only_whole_records)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
