#include "sampler/heap/heap.h"

#include "sampler/heap/address_filter.h"
#include "sampler/heap/address_index.h"
#include "sampler/heap/peak.h"
#include "sampler/ledger/labelled_sites.h"

// A thread keeps a score: waiting for its lane's lock adds WAIT_COST, and getting it at once takes
// 1 off. So it moves to the next lane only if it waits more often than once in 17 times.
enum { WAIT_COST = 16, WAITS_BEFORE_MOVING = 200 };

// A lane reports its new records in batches, so that lanes seldom write to the shared count.
enum { RECORDS_PER_COUNT = 64 };

// A fall of the live bytes in one lane that is worth a look at the allocator's free pages.
#define NOTABLE_FALL_BYTES (2 * MIB)

_Thread_local bool heap_has_fallen;
bool many_lanes_in_use;

struct lane {
    _Alignas(128) struct lock lock;
    ledger_ref first_unused; // sample records, through `next`
    uint32_t records_appended;
    uint64_t fallen_bytes; // from the highest point since the last notable fall
    struct ledger_appender sample_appender;
    struct site_table sites;
    struct lifetime_table lifetimes;
};

static struct lane lanes[LEDGER_LANES];
static size_t record_count; // in all lanes, roughly
// The first lane's lock guards this, so every labelled sample is recorded in that lane.
static struct labelled_table labelled_sites = {.kind = LEDGER_LABELLED_SITES};

static unsigned lane_of(const struct ledger_sample *sample) {
    return sample->born % LEDGER_LANES;
}

// A lane takes a block for its sites and one for its samples. Together the lanes get an eighth of
// the cap, or they would crowd the stacks out of a small ledger.
static unsigned next_lane(unsigned lane) {
    enum { BUDGET_SHARE = 8, BLOCKS_PER_LANE = 2 };
    uint64_t affordable = ledger->cap_bytes / BUDGET_SHARE / LEDGER_BLOCK_BYTES / BLOCKS_PER_LANE;
    return lane + 1 < affordable ? (lane + 1) % LEDGER_LANES : 0;
}

static void begin_using_many_lanes(void) {
    lock_take(&lanes[0].lock);
    if (!many_lanes_in_use)
        SHARE(many_lanes_in_use, true);
    lock_release(&lanes[0].lock);
}

static unsigned lock_own_lane(struct lane_choice *choice) {
    unsigned lane = choice->lane;
    if (lane && !SHARED(many_lanes_in_use))
        begin_using_many_lanes();
    if (lock_try(&lanes[lane].lock)) {
        choice->waits -= choice->waits > 0;
        return lane;
    }
    choice->waits += WAIT_COST;
    if (choice->waits >= WAITS_BEFORE_MOVING)
        *choice = (struct lane_choice){.lane = next_lane(lane)};
    lock_wait(&lanes[lane].lock.word);
    return lane;
}

static unsigned switch_lane(unsigned held, unsigned wanted) {
    if (held != wanted) {
        lock_release(&lanes[held].lock);
        lock_take(&lanes[wanted].lock);
    }
    return wanted;
}

void heap_lock_all(void) {
    for (unsigned lane = 0; lane < LEDGER_LANES; lane++)
        lock_take(&lanes[lane].lock);
}

void heap_unlock_all(void) {
    for (unsigned lane = 0; lane < LEDGER_LANES; lane++)
        lock_release(&lanes[lane].lock);
}

void heap_inherit_locked(void) {
    for (unsigned lane = 0; lane < LEDGER_LANES; lane++)
        sites_inherit(&lanes[lane].sites);
}

// The first lane has its overflow site from the start, so any weight can be counted there.
bool heap_init(void) {
    for (unsigned lane = 0; lane < LEDGER_LANES; lane++)
        lanes[lane].sites.kind = LEDGER_SITES;
    return address_index_init() && sites_add_overflow(&lanes[0].sites);
}

static struct ledger_sample *unused_record(struct lane *lane) {
    struct ledger_sample *record;
    if (lane->first_unused) {
        record = ledger_at(lane->first_unused);
        lane->first_unused = record->next;
        return record;
    }
    record =
        ledger_reserve(&lane->sample_appender, LEDGER_SAMPLES, sizeof *record, LEDGER_ESSENTIAL);
    if (record) {
        ledger_publish(&lane->sample_appender, sizeof *record);
        if (++lane->records_appended % RECORDS_PER_COUNT == 0)
            __atomic_fetch_add(&record_count, RECORDS_PER_COUNT, __ATOMIC_RELAXED);
    }
    return record;
}

static void give_back(struct lane *lane, struct ledger_sample *record) {
    SHARE(record->born, 0);
    SHARE(record->next, lane->first_unused);
    lane->first_unused = ledger_ref_of(record);
}

static void note_fall(struct lane *lane, uint64_t bytes) {
    if ((lane->fallen_bytes += bytes) >= NOTABLE_FALL_BYTES) {
        lane->fallen_bytes = 0;
        heap_has_fallen = true;
    }
}

static void note_rise(struct lane *lane, uint64_t bytes) {
    lane->fallen_bytes -= bytes < lane->fallen_bytes ? bytes : lane->fallen_bytes;
}

static void subtract_locked(const struct ledger_sample *sample, struct death death) {
    uint64_t objects = sample->weight_objects, bytes = sample->weight_bytes;
    uint64_t peak_number = SHARED(ledger->peak_number);
    if (sample->labelled_site) {
        struct ledger_labelled_site *labelled = ledger_at(sample->labelled_site);
        site_subtract(&labelled->part, peak_number, objects, bytes);
        if (labelled->part.totals.live_objects == 0)
            labelled_site_rest(&labelled_sites, labelled);
    }
    site_subtract(ledger_at(sample->site), peak_number, objects, bytes);
    peak_fall(lane_of(sample), bytes);
    note_fall(&lanes[lane_of(sample)], bytes);
    lifetimes_count(&lanes[lane_of(sample)].lifetimes, sample, death);
}

static void end_locked(struct ledger_sample *sample, struct death death) {
    subtract_locked(sample, death);
    give_back(&lanes[lane_of(sample)], sample);
}

// A time that no other sample of the run has, with the lane in its low bits.
static uint64_t next_born(unsigned lane, uint64_t time_ns) {
    struct ledger_lane *shared = &ledger->lanes[lane];
    uint64_t earliest = shared->latest_born + LEDGER_LANES;
    uint64_t born = (time_ns > earliest ? time_ns : earliest) / LEDGER_LANES * LEDGER_LANES + lane;
    SHARE(shared->latest_born, born);
    SHARE(shared->samples_taken, shared->samples_taken + 1);
    return born;
}

static uint64_t add_locked(unsigned lane, struct ledger_site *site,
                           const struct allocation *allocation, struct ledger_sample *record) {
    const struct weight *weight = &allocation->weight;
    uint64_t born = next_born(lane, allocation->time_ns);
    uint64_t peak_number = SHARED(ledger->peak_number);
    site_add(site, peak_number, weight);
    if (!record && !(record = unused_record(&lanes[lane]))) {
        // Its free will not be seen, so it counts as allocated but not as live.
        site_subtract(site, peak_number, weight->objects, weight->bytes);
        ledger_count(&ledger->dropped_samples, 1);
        ledger_count(&ledger->dropped_bytes, weight->bytes);
        return born;
    }
    struct ledger_labelled_site *labelled = NULL;
    if (allocation->origin.labels.size) {
        labelled = labelled_site_for(&labelled_sites, site, &allocation->origin.labels, born);
        if (labelled)
            site_add(&labelled->part, peak_number, weight);
    }
    SHARE(record->born, LEDGER_BORN_REWRITING);
    SHARE(record->size, allocation->size);
    SHARE(record->weight_bytes, weight->bytes);
    SHARE(record->weight_objects, weight->objects);
    SHARE(record->site, ledger_ref_of(site));
    SHARE(record->labelled_site, labelled ? ledger_ref_of(labelled) : 0);
    SHARE(record->address, allocation->address);
    SHARE(record->born, born);
    address_index_add(record);
    peak_rise(lane, weight->bytes, born);
    note_rise(&lanes[lane], weight->bytes);
    return born;
}

uint64_t heap_add(struct lane_choice *choice, const struct allocation *allocation,
                  struct ledger_sample *replaced, struct death death) {
    // A replaced sample's record is reused, so that a reader sees the old one or the new, once.
    if (replaced) {
        lock_take(&lanes[lane_of(replaced)].lock);
        subtract_locked(replaced, death);
        lock_release(&lanes[lane_of(replaced)].lock);
    }
    unsigned lane = 0; // where the labelled sites are
    if (allocation->origin.labels.size)
        lock_take(&lanes[lane].lock);
    else
        lane = lock_own_lane(choice);
    struct ledger_site *site = sites_find(&lanes[lane].sites, &allocation->origin.stack);
    if (!site) {
        lane = switch_lane(lane, 0);
        site = sites_find(&lanes[lane].sites, &allocation->origin.stack);
    }
    uint64_t born = add_locked(lane, site, allocation, replaced);
    lock_release(&lanes[lane].lock);

    if (address_index_should_grow(SHARED(record_count))) {
        heap_lock_all();
        address_index_grow(record_count);
        heap_unlock_all();
    }
    return born;
}

void heap_remove(struct lane_choice *choice, uintptr_t address, struct death death) {
    address_index_prefetch(address);
    unsigned lane = lock_own_lane(choice);
    // There is more than one if the program discarded an arena, and jemalloc then reused its
    // memory.
    for (struct ledger_sample *record;
         filter_may_hold((const void *)address) && (record = address_index_take(address));) {
        lane = switch_lane(lane, lane_of(record));
        end_locked(record, death);
    }
    lock_release(&lanes[lane].lock);
}

struct ledger_sample *heap_detach(struct lane_choice *choice, uintptr_t address) {
    unsigned lane = lock_own_lane(choice);
    struct ledger_sample *sample = address_index_take(address);
    lock_release(&lanes[lane].lock);
    return sample;
}

void heap_attach(struct lane_choice *choice, struct ledger_sample *sample) {
    unsigned lane = lock_own_lane(choice);
    address_index_add(sample);
    lock_release(&lanes[lane].lock);
}

void heap_end(struct ledger_sample *sample, struct death death) {
    struct lane *lane = &lanes[lane_of(sample)];
    lock_take(&lane->lock);
    end_locked(sample, death);
    lock_release(&lane->lock);
}

bool heap_watch(const void *address) {
    lock_take(&lanes[0].lock);
    bool has_room = address_index_watch(address);
    lock_release(&lanes[0].lock);
    return has_room;
}

bool heap_end_watch(const void *address) {
    if (!address_index_may_be_watched(address))
        return false;
    lock_take(&lanes[0].lock);
    bool was_watched = address_index_end_watch(address);
    lock_release(&lanes[0].lock);
    return was_watched;
}
