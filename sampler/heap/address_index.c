#include "sampler/heap/address_index.h"

#include "dump/base/count_of.h"
#include "sampler/heap/address_filter.h"
#include "sampler/heap/lanes_in_use.h"

enum {
    FIRST_CELL_COUNT = 64 << 10, // enough for a heap of 1 GiB at the default rate
    CELLS_PER_RECORD = 32,       // so that at most 1 free in 32 finds its cell in use
    BUCKETS_PER_RECORD = 2,
    GROWTH = 4,        // growing holds every lane, so it is done seldom
    SHARE_OF_CAP = 16, // the filter, and the buckets, may each take the cap divided by this
};

static uint64_t empty_filter[2]; // until the start: a mask of 0, and one cell that is empty
uint8_t *address_filter = (uint8_t *)&empty_filter[1];

// Each bucket is its own lock. There are never more buckets than cells, and both go by the low bits
// of one position, so a bucket's lock also guards the cells of the addresses in it.
static ledger_ref *buckets;
static size_t bucket_count;
static size_t record_limit; // that the two are sized for

// The first lane's lock guards these.
static uintptr_t *watches;
static size_t watch_count, watches_bytes;
// A counting filter over the watches, which is read with no lock. In a crowded address filter many
// frees come this far, and they must not all queue for one lock.
static uint16_t watches_by_hash[2048];

// The mask has a cache line to itself, which no sample writes to.
static uint8_t *new_filter(size_t cell_count) {
    enum { LINE_BYTES = 64 };
    uint8_t *memory = ledger_map_index(LINE_BYTES + cell_count);
    if (!memory)
        return NULL;
    *filter_mask(memory + LINE_BYTES) = cell_count - 1;
    return memory + LINE_BYTES;
}

bool address_index_init(void) {
    record_limit = FIRST_CELL_COUNT / CELLS_PER_RECORD;
    bucket_count = record_limit * BUCKETS_PER_RECORD;
    buckets = ledger_map_index(bucket_count * sizeof *buckets);
    uint8_t *filter = buckets ? new_filter(FIRST_CELL_COUNT) : NULL;
    if (filter)
        SHARE(address_filter, filter);
    return filter != NULL;
}

static ledger_ref *bucket_of(uintptr_t address) {
    return &buckets[filter_position(address) & (bucket_count - 1)];
}

static ledger_ref lock_bucket(ledger_ref *bucket) {
    return many_lanes_in_use ? lock_word(bucket) : *bucket;
}

// Growth may have moved the buckets, but a prefetch cannot fault.
void address_index_prefetch(uintptr_t address) {
    size_t bucket = filter_position(address) & (SHARED(bucket_count) - 1);
    __builtin_prefetch((void *)((uintptr_t)SHARED(buckets) + bucket * sizeof *buckets), 1);
}

static void change_cell(uint8_t *filter, uintptr_t address, int sign) {
    uint8_t *cell = filter_cell(filter, address);
    if ((*cell & FILTER_COUNT_MASK) != FILTER_COUNT_MASK)
        __atomic_store_n(cell, (uint8_t)(*cell + sign * filter_mark(address)), __ATOMIC_RELAXED);
}

void address_index_add(struct ledger_sample *sample) {
    ledger_ref *bucket = bucket_of(sample->address);
    SHARE(sample->next, lock_bucket(bucket));
    change_cell(address_filter, sample->address, +1);
    unlock_word(bucket, ledger_ref_of(sample));
}

struct ledger_sample *address_index_take(uintptr_t address) {
    ledger_ref *bucket = bucket_of(address);
    ledger_ref head = lock_bucket(bucket);
    struct ledger_sample *found = NULL;
    for (ledger_ref *from = &head; *from && !found;) {
        struct ledger_sample *sample = ledger_at(*from);
        if (sample->address == address) {
            found = sample;
            SHARE(*from, sample->next);
            change_cell(address_filter, address, -1);
        }
        from = &sample->next;
    }
    unlock_word(bucket, head);
    return found;
}

static uint16_t *watches_like(uintptr_t address) {
    return &watches_by_hash[filter_position(address) % COUNT_OF(watches_by_hash)];
}

static void count_watch(uintptr_t address, int sign) {
    SHARE(*watches_like(address), (uint16_t)(*watches_like(address) + sign));
    ledger_ref *bucket = bucket_of(address), head = lock_bucket(bucket);
    change_cell(address_filter, address, sign);
    unlock_word(bucket, head);
}

bool address_index_watch(const void *address) {
    bool has_room = watch_count < watches_bytes / sizeof *watches ||
                    ledger_grow_index(&watches, &watches_bytes);
    if (has_room) {
        watches[watch_count++] = (uintptr_t)address;
        count_watch((uintptr_t)address, +1);
    }
    return has_room;
}

bool address_index_may_be_watched(const void *address) {
    return SHARED(*watches_like((uintptr_t)address)) && filter_may_hold(address);
}

bool address_index_end_watch(const void *address) {
    size_t at = 0;
    while (at < watch_count && watches[at] != (uintptr_t)address)
        at++;
    bool was_watched = at < watch_count;
    if (was_watched) {
        watches[at] = watches[--watch_count];
        count_watch((uintptr_t)address, -1);
    }
    return was_watched;
}

bool address_index_should_grow(size_t record_count) {
    return record_count > SHARED(record_limit);
}

// Either may have reached its share of the cap, and then only gets more crowded. An outgrown filter
// is never unmapped, since a free that takes no lock may still be reading it.
void address_index_grow(size_t record_count) {
    if (!address_index_should_grow(record_count))
        return;
    SHARE(record_limit, record_limit * GROWTH);
    size_t cell_count = record_limit * CELLS_PER_RECORD;
    uint8_t *filter =
        cell_count <= ledger->cap_bytes / SHARE_OF_CAP ? new_filter(cell_count) : NULL;

    ledger_ref *old = buckets;
    size_t old_count = bucket_count, count = record_limit * BUCKETS_PER_RECORD;
    while (count > *filter_mask(filter ? filter : address_filter) + 1 ||
           count * sizeof *old > ledger->cap_bytes / SHARE_OF_CAP)
        count /= 2;
    ledger_ref *grown = count > old_count ? ledger_map_index(count * sizeof *old) : NULL;
    if (grown) {
        SHARE(buckets, grown);
        SHARE(bucket_count, count);
    }
    for (size_t i = 0; (filter || grown) && i < old_count; i++)
        for (ledger_ref ref = old[i], next; ref; ref = next) {
            struct ledger_sample *sample = ledger_at(ref);
            next = sample->next;
            if (filter)
                change_cell(filter, sample->address, +1);
            if (grown) {
                SHARE(sample->next, *bucket_of(sample->address));
                *bucket_of(sample->address) = ref;
            }
        }
    for (size_t i = 0; filter && i < watch_count; i++)
        change_cell(filter, watches[i], +1);
    if (filter)
        SHARE(address_filter, filter);
    if (grown)
        ledger_unmap_index(old, old_count * sizeof *old);
}
