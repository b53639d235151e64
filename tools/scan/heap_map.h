// Every object of a heap at about one moment, numbered in order of address. A slab's free slots
// have numbers too, which keeps the way from an address to a number short.
#pragma once

#include "dump/memory/jemalloc_walk.h"
#include "tools/scan/target.h"

#define NO_OBJECT UINT32_MAX

struct span {
    uint64_t start, limit;
};

// A slab, or one large object.
struct heap_extent {
    uint64_t first_object, object_bytes;
    uint32_t first_id, object_count;
};

struct heap_map {
    ARRAY(struct heap_extent) extents;
    ARRAY(struct span) spans;    // all of jemalloc's extents, the free ones too, joined up
    ARRAY(struct span) metadata; // in no order
    ARRAY(uint64_t) used;        // a bit for each number
    uint32_t id_count, used_count;
    uint64_t used_bytes;
    uint64_t mismatches; // extents that disagreed with the page map or with themselves
    uint64_t own_bytes;  // what this map takes
    // From an address to its extent: for each GiB, NULL or the extent's index plus 1 for each page.
    uint32_t **pages;
    uint64_t lowest, extent_of_all; // no object lies outside [lowest, lowest + extent_of_all)
    // NULL, except under `check`: the size that the program asked for, by number. It is at least 1
    // and at most UINT32_MAX, or 0 for an object that has no record.
    uint32_t *asked_bytes;
};

// Opens the heap whose handle the ledger names, or says why it cannot be walked.
bool heap_open(struct target *target, const struct ledger_header *header,
               struct jemalloc_heap *heap, struct failure *failure);

// Fills `map`, which needs heap_map_end whatever the result.
bool heap_map_read(struct heap_map *map, const struct jemalloc_heap *heap, const char *name,
                   uint64_t allowed_bytes, struct failure *failure);
// Notes that an object which jemalloc counts as in use is not.
void heap_map_drop(struct heap_map *map, uint64_t address);
// Brings what heap_map_find will need for these words into the processor's cache. Loops that do
// nothing else have many reads under way at once.
void heap_map_prefetch(const struct heap_map *map, const uint64_t *words, size_t count);
void heap_map_end(struct heap_map *map);

enum { MAP_PAGE_BITS = 12, MAP_TABLE_BITS = 30, ADDRESS_BITS = 48 };

static inline bool heap_map_may_hold(const struct heap_map *map, uint64_t address) {
    return address - map->lowest < map->extent_of_all;
}

static inline bool heap_map_is_used(const struct heap_map *map, uint32_t id) {
    return map->used.items[id / 64] >> id % 64 & 1;
}

// Where an address falls.
struct heap_place {
    uint32_t id; // NO_OBJECT unless it is inside an object that is in use
    uint64_t offset, object_bytes;
};

// NULL if the address is on no extent's page.
static inline const struct heap_extent *heap_map_extent(const struct heap_map *map,
                                                        uint64_t address) {
    const uint32_t *table =
        heap_map_may_hold(map, address) ? map->pages[address >> MAP_TABLE_BITS] : NULL;
    uint32_t number = table ? table[address % (1U << MAP_TABLE_BITS) >> MAP_PAGE_BITS] : 0;
    return number ? &map->extents.items[number - 1] : NULL;
}

static inline struct heap_place heap_map_find(const struct heap_map *map, uint64_t address) {
    struct heap_place nowhere = {.id = NO_OBJECT};
    const struct heap_extent *extent = heap_map_extent(map, address);
    if (!extent)
        return nowhere;
    uint64_t within = address - extent->first_object, slot = within / extent->object_bytes;
    if (slot >= extent->object_count || !heap_map_is_used(map, extent->first_id + (uint32_t)slot))
        return nowhere;
    return (struct heap_place){extent->first_id + (uint32_t)slot, within % extent->object_bytes,
                               extent->object_bytes};
}

// What a pointer holds. Where sizes are known, one that is past an object's end holds nothing,
// except for `new T[0]`, which gives the end of a block that has only the count in it.
static inline struct heap_place heap_map_follow(const struct heap_map *map, uint64_t pointer) {
    struct heap_place place = heap_map_find(map, pointer);
    uint32_t asked = place.offset && map->asked_bytes ? map->asked_bytes[place.id] : 0;
    bool is_past_end =
        asked && asked < UINT32_MAX && place.offset >= asked && place.offset != sizeof(size_t);
    return is_past_end ? (struct heap_place){.id = NO_OBJECT} : place;
}

// A small number that differs for each of jemalloc's size classes: four to a doubling.
static inline uint8_t size_rank(uint64_t object_bytes) {
    unsigned top_bit = 63 - (unsigned)__builtin_clzll(object_bytes | 4);
    return (uint8_t)(top_bit << 2 | (object_bytes >> (top_bit - 2) & 3));
}

static inline uint64_t size_of_rank(uint8_t rank) {
    return (UINT64_C(4) | (rank & 3)) << (rank >> 2) >> 2;
}
