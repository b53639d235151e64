#include "tools/scan/heap_map.h"

#include "dump/base/units.h"
#include "tools/base/memory.h"
#include "tools/scan/allowance.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
    TABLE_COUNT = 1 << (ADDRESS_BITS - MAP_TABLE_BITS),
    TABLE_PAGES = 1 << (MAP_TABLE_BITS - MAP_PAGE_BITS),
};

// Edges and work lists are numbered in 32 bits too, and there are a few for each object.
#define MOST_OBJECTS (UINT32_C(1) << 30)

bool heap_open(struct target *target, const struct ledger_header *header,
               struct jemalloc_heap *heap, struct failure *failure) {
    const char *name = target->name;
    if (header->flags & LEDGER_FOREIGN_MALLOC)
        return fail(failure, "%s: it has a malloc of its own, so its heap cannot be scanned", name);
    if (header->flags & LEDGER_OWN_MALLOC)
        return fail(
            failure,
            "%s: it is profiled on its own malloc, and only jemalloc's heap can be scanned; "
            "start it with `heaptally run` and the default --malloc jemalloc",
            name);
    uint64_t handle = header->addresses[LEDGER_ADDRESS_JEMALLOC];
    if (!handle)
        return fail(failure, "%s: its ledger does not say where the heap is", name);
    switch (jemalloc_open(heap, target->memory, handle)) {
    case JEMALLOC_OK:
        return !heap->uses_hpa ||
               fail(failure,
                    "%s: it runs with jemalloc's hpa:true, under which free memory cannot be told "
                    "from a mapping of the program's; remove that from MALLOC_CONF",
                    name);
    case JEMALLOC_NEWER_LAYOUT:
        return fail(failure,
                    "%s: its library has jemalloc %s in layout %" PRIu32
                    ", which is newer than this command; use the command of its release",
                    name, heap->handle.version, heap->handle.layout);
    case JEMALLOC_UNREADABLE:
        return fail(failure, "%s: jemalloc's state cannot be read", name);
    default:
        return fail(failure, "%s: jemalloc's state is damaged", name);
    }
}

struct reading {
    struct heap_map *map;
    uint64_t allowed_bytes;
};

static void index_pages(struct heap_map *map, uint64_t start, uint64_t limit) {
    for (uint64_t page = start >> MAP_PAGE_BITS; page < limit >> MAP_PAGE_BITS; page++) {
        uint32_t **table = &map->pages[page / TABLE_PAGES];
        if (!*table) {
            *table = calloc(TABLE_PAGES + 1, sizeof **table);
            map->own_bytes += TABLE_PAGES * sizeof **table;
        }
        (*table)[page % TABLE_PAGES] = (uint32_t)map->extents.count;
    }
}

static void number_objects(struct heap_map *map, const struct jemalloc_extent *extent) {
    *APPEND(map->extents) = (struct heap_extent){extent->first_object, extent->object_bytes,
                                                 map->id_count, extent->object_count};
    for (uint32_t slot = 0; slot < extent->object_count; slot += 64) {
        uint32_t count = MIN(64, extent->object_count - slot), shift = map->id_count % 64;
        uint64_t bits = extent->used[slot / 64] & UINT64_MAX >> (64 - count);
        if (shift)
            map->used.items[map->used.count - 1] |= bits << shift;
        if (!shift || shift + count > 64)
            *APPEND(map->used) = shift ? bits >> (64 - shift) : bits;
        map->id_count += count;
        map->used_count += __builtin_popcountll(bits);
        map->used_bytes += __builtin_popcountll(bits) * extent->object_bytes;
    }
    map->own_bytes += sizeof(struct heap_extent) + extent->object_count / 8;
}

static bool add_extent(void *context, const struct jemalloc_extent *extent) {
    const struct reading *reading = context;
    struct heap_map *map = reading->map;
    uint64_t limit = extent->start + extent->size_bytes;
    if (!map->spans.count || map->spans.items[map->spans.count - 1].limit != extent->start) {
        APPEND(map->spans)->start = extent->start;
        map->own_bytes += sizeof(struct span);
    }
    map->spans.items[map->spans.count - 1].limit = limit;
    if (!extent->object_count)
        return map->own_bytes <= reading->allowed_bytes;
    uint64_t index_bytes = (extent->size_bytes >> MAP_PAGE_BITS) * sizeof **map->pages;
    if (map->own_bytes + index_bytes > reading->allowed_bytes || map->id_count > MOST_OBJECTS) {
        map->own_bytes += index_bytes;
        return false;
    }
    if (!map->extents.count)
        map->lowest = extent->start;
    map->extent_of_all = limit - map->lowest;
    number_objects(map, extent);
    index_pages(map, extent->start, limit);
    return true;
}

void heap_map_drop(struct heap_map *map, uint64_t address) {
    struct heap_place place = heap_map_find(map, address);
    if (place.id != NO_OBJECT) {
        map->used.items[place.id / 64] &= ~(UINT64_C(1) << place.id % 64);
        map->used_count--;
        map->used_bytes -= place.object_bytes;
    }
}

static bool drop_cached_object(void *map, uint64_t address) {
    heap_map_drop(map, address);
    return true;
}

static bool add_metadata(void *context, uint64_t start, uint64_t size_bytes) {
    struct heap_map *map = context;
    if (start + size_bytes > start)
        *APPEND(map->metadata) = (struct span){start, start + size_bytes};
    return true;
}

bool heap_map_read(struct heap_map *map, const struct jemalloc_heap *heap, const char *name,
                   uint64_t allowed_bytes, struct failure *failure) {
    *map = (struct heap_map){.pages = calloc(TABLE_COUNT + 1, sizeof *map->pages)};
    if (!jemalloc_each_extent(heap, add_extent, &(struct reading){map, allowed_bytes},
                              &map->mismatches))
        return allowance_covers(allowed_bytes, map->own_bytes, name, failure) &&
               fail(failure, "%s: its heap has more than a billion objects, too many to scan",
                    name);
    jemalloc_each_cached_object(heap, drop_cached_object, map);
    jemalloc_each_metadata_range(heap, add_metadata, map);
    return true;
}

void heap_map_prefetch(const struct heap_map *map, const uint64_t *words, size_t count) {
    enum { BATCH = 512, MOST_CACHED_EXTENTS = 1 << 15 };
    const struct heap_extent *found[BATCH];
    for (size_t at = 0; at < count && map->extents.count > MOST_CACHED_EXTENTS;) {
        size_t found_count = 0;
        for (; at < count && found_count < BATCH; at++) {
            if ((found[found_count] = heap_map_extent(map, words[at])))
                __builtin_prefetch(found[found_count++]);
        }
        for (size_t i = 0; i < found_count; i++)
            __builtin_prefetch(&map->used.items[found[i]->first_id / 64]);
    }
}

void heap_map_end(struct heap_map *map) {
    uint64_t last = (map->lowest + map->extent_of_all - 1) >> MAP_TABLE_BITS;
    for (uint64_t table = map->lowest >> MAP_TABLE_BITS; map->extent_of_all && table <= last;
         table++)
        free(map->pages[table]);
    free(map->pages);
    free(map->extents.items);
    free(map->spans.items);
    free(map->metadata.items);
    free(map->used.items);
    free(map->asked_bytes);
    *map = (struct heap_map){0};
}
