#include "sampler/heap/heap.h"

#include "sampler/heap/address_filter.h"
#include "sampler/heap/address_index.h"
#include "sampler/heap/peak.h"

// A wait counts for this many calls without one, and a thread moves on when they add up.
enum { WAIT_COST = 16, WAITS_BEFORE_MOVING = 200, RECORDS_PER_COUNT = 64 };

struct lane {
    _Alignas(128) struct lock lock;
    ledger_ref first_unused; // sample records, through `next`
    uint32_t records_appended;
    struct ledger_appender sample_appender, site_appender;
    struct chains sites;
};

static struct lane lanes[LEDGER_LANES];
static size_t record_count; // in all lanes, roughly
static uint16_t overflow_units[STACK_UNITS(1)];
static struct stack overflow_stack;

static unsigned lane_of(const struct ledger_sample *sample) {
    return sample->born % LEDGER_LANES;
}

static unsigned lock_own_lane(struct lane_choice *choice) {
    unsigned lane = choice->lane;
    if (lock_try(&lanes[lane].lock)) {
        choice->waits -= choice->waits > 0;
        return lane;
    }
    choice->waits += WAIT_COST;
    if (choice->waits >= WAITS_BEFORE_MOVING)
        *choice = (struct lane_choice){.lane = (lane + 1) % LEDGER_LANES};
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
        lanes[lane].site_appender.block = NULL;
    SHARE(ledger->inherited_bytes, ledger->size_bytes);
    SHARE(ledger->forked_ns, ledger_clock_ns());
}

static struct ledger_site *site_for(struct lane *lane, const struct stack *stack,
                                    enum ledger_priority priority) {
    struct ledger_site *site = chains_first(&lane->sites, stack->hash), *inherited = NULL;
    for (; site; site = chains_next(&site->link)) {
        if (!stack_equals(stack, ledger_at(site->stack)))
            continue;
        if (!ledger_is_inherited(ledger, ledger_ref_of(site)))
            return site;
        inherited = site;
    }
    site = ledger_reserve(&lane->site_appender, LEDGER_SITES, sizeof *site, priority);
    if (!site || !(site->stack = stacks_intern(stack, priority)))
        return inherited; // in a full ledger, the right stack matters more than the right process
    site->link.hash = stack->hash;
    chains_add(&lane->sites, &site->link);
    ledger_publish(&lane->site_appender, sizeof *site);
    return site;
}

static struct ledger_site *site_or_overflow(struct lane *lane, const struct stack *stack) {
    struct ledger_site *site = stack->unit_count ? site_for(lane, stack, LEDGER_ORDINARY) : NULL;
    if (!site && (site = site_for(lane, &overflow_stack, LEDGER_ESSENTIAL)))
        ledger_count(&ledger->overflow_samples, 1);
    return site;
}

// The first lane has its overflow site from the start, so any weight can be counted there.
bool heap_init(void) {
    overflow_stack =
        stack_finish(overflow_units, stack_put_frame(overflow_units, LEDGER_FRAME_OVERFLOW));
    return address_index_init() && site_for(&lanes[0], &overflow_stack, LEDGER_ESSENTIAL);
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

static void share_sum(double *sum, double amount) {
    double value = *sum + amount;
    __atomic_store(sum, &value, __ATOMIC_RELEASE);
}

// Stores a count of objects and the bytes after it in one instruction. A reader cannot wait for a
// writer that has been preempted, stopped or killed, and must not find one without the other.
__attribute__((no_sanitize("thread"))) static void share_pair(uint64_t *pair, uint64_t objects,
                                                              uint64_t bytes) {
    typedef uint64_t two_words __attribute__((vector_size(16), aligned(8), may_alias));
    __atomic_thread_fence(__ATOMIC_RELEASE);
    *(volatile two_words *)pair = (two_words){objects, bytes};
}

// `allocated` is NULL for a free.
static void change_tally(struct ledger_site *site, const struct weight *allocated,
                         uint64_t live_objects, uint64_t live_bytes) {
    struct ledger_tally *tally = &site->tally;
    uint32_t sequence = site->sequence;
    uint64_t peak_number = SHARED(ledger->peak_number);
    SHARE(site->sequence, sequence + 1);
    if (tally->peak_number != peak_number) {
        share_pair(&tally->peak_objects, tally->live_objects, tally->live_bytes);
        SHARE(tally->peak_number, peak_number);
    }
    if (allocated) {
        share_pair(&tally->alloc_objects, tally->alloc_objects + allocated->objects,
                   tally->alloc_bytes + allocated->bytes);
        share_sum(&tally->objects_variance, allocated->objects_variance);
        share_sum(&tally->bytes_variance, allocated->bytes_variance);
    }
    share_pair(&tally->live_objects, tally->live_objects + live_objects,
               tally->live_bytes + live_bytes);
    SHARE(site->sequence, sequence + 2);
}

static void subtract_locked(const struct ledger_sample *sample) {
    uint64_t objects = -(uint64_t)sample->weight_objects, bytes = -sample->weight_bytes;
    if (sample->labelled_site) {
        struct ledger_labelled_site *labelled = ledger_at(sample->labelled_site);
        change_tally(&labelled->part, NULL, objects, bytes);
        if (labelled->part.tally.live_objects == 0)
            labelled_site_rest(labelled);
    }
    change_tally(ledger_at(sample->site), NULL, objects, bytes);
    peak_fall(lane_of(sample), sample->weight_bytes);
}

static void end_locked(struct ledger_sample *sample) {
    subtract_locked(sample);
    give_back(&lanes[lane_of(sample)], sample);
}

static uint64_t next_born(unsigned lane, uint64_t time_ns) {
    struct ledger_lane *shared = &ledger->lanes[lane];
    uint64_t earliest = shared->latest_born + LEDGER_LANES;
    uint64_t born = (time_ns > earliest ? time_ns : earliest) / LEDGER_LANES * LEDGER_LANES + lane;
    SHARE(shared->latest_born, born);
    SHARE(shared->samples_taken, shared->samples_taken + 1);
    return born;
}

static void add_locked(unsigned lane, struct ledger_site *site, const struct allocation *allocation,
                       struct ledger_sample *record) {
    const struct weight *weight = &allocation->weight;
    uint64_t born = next_born(lane, allocation->time_ns);
    if (!record && !(record = unused_record(&lanes[lane]))) {
        change_tally(site, weight, 0, 0);
        ledger_count(&ledger->dropped_samples, 1);
        ledger_count(&ledger->dropped_bytes, weight->bytes);
        return;
    }
    change_tally(site, weight, weight->objects, weight->bytes);
    struct ledger_labelled_site *labelled = NULL;
    if (allocation->labels.size) {
        labelled = labelled_site_for(site, &allocation->labels, born);
        if (labelled)
            change_tally(&labelled->part, weight, weight->objects, weight->bytes);
        else
            ledger_count(&ledger->unlabelled_samples, 1);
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
}

void heap_add(struct lane_choice *choice, const struct allocation *allocation,
              struct ledger_sample *replaced) {
    // A replaced sample's record is reused, so that a reader sees the old one or the new, once.
    if (replaced) {
        lock_take(&lanes[lane_of(replaced)].lock);
        subtract_locked(replaced);
        lock_release(&lanes[lane_of(replaced)].lock);
    }
    unsigned lane = 0; // where the labelled sites are
    if (allocation->labels.size)
        lock_take(&lanes[lane].lock);
    else
        lane = lock_own_lane(choice);
    struct ledger_site *site = site_or_overflow(&lanes[lane], &allocation->stack);
    if (!site) {
        lane = switch_lane(lane, 0);
        site = site_or_overflow(&lanes[lane], &allocation->stack);
    }
    add_locked(lane, site, allocation, replaced);
    lock_release(&lanes[lane].lock);

    if (address_index_should_grow(SHARED(record_count))) {
        heap_lock_all();
        address_index_grow(record_count);
        heap_unlock_all();
    }
}

// A watch is a sample record with no birth, which readers pass over.
bool heap_watch(const void *address) {
    lock_take(&lanes[0].lock);
    struct ledger_sample *record = unused_record(&lanes[0]);
    if (record) {
        SHARE(record->address, (uintptr_t)address);
        address_index_add(record);
    }
    lock_release(&lanes[0].lock);
    return record != NULL;
}

bool heap_remove(struct lane_choice *choice, uintptr_t address) {
    bool was_watched = false;
    address_index_prefetch(address);
    unsigned lane = lock_own_lane(choice);
    // A watch is added after any sample of its address, but growing the index reorders them.
    for (struct ledger_sample *record;
         filter_may_hold((const void *)address) && (record = address_index_take(address));) {
        lane = switch_lane(lane, lane_of(record));
        if (record->born) {
            end_locked(record);
        } else {
            was_watched = true;
            give_back(&lanes[lane], record);
        }
    }
    lock_release(&lanes[lane].lock);
    return was_watched;
}

// The loader never reallocates a link map, so the record is never a watch.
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

void heap_end(struct ledger_sample *sample) {
    struct lane *lane = &lanes[lane_of(sample)];
    lock_take(&lane->lock);
    end_locked(sample);
    lock_release(&lane->lock);
}
