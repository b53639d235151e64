#include "dump/memory/jemalloc_walk.h"

#include "dump/base/size_class.h"

#include <sys/param.h>

// What follows is the same in every pinned layout.

// The page map is a radix tree of two levels over addresses of 48 bits. A leaf's entry is the
// address of an extent's record, with other facts in the bits that the address does not need.
#define ENTRY_RECORD_MASK ((UINT64_C(1) << JEMALLOC_ADDRESS_BITS) - 128)

// The start of edata_t. A slab's bitmap follows, with a set bit for each free object.
struct extent_record {
    uint64_t bits, address, size_and_serial, unused[5];
    uint64_t free[8];
};
enum { SLAB_BIT = 12, STATE_SHIFT = 17, CLASS_SHIFT = 20, FREE_COUNT_SHIFT = 28, STATE_ACTIVE = 0 };

// The start of bin_info_t.
struct bin_info {
    uint64_t object_bytes, slab_bytes;
    uint32_t object_count, shard_count;
};

// cache_bin_t: a stack of pointers that grows down from an end of which it has only the low bits.
struct cache_bin {
    uint64_t top, requests;
    uint16_t low_water, full, empty, unused;
};
#define FAST_PART_BINS 8 // tcache_t.bins

// The start of base_block_t.
struct base_block {
    uint64_t size_bytes, next;
};

// Far more than a process can have. They end a walk along a list that damage has made circular.
enum { MOST_BASE_BLOCKS = 1 << 16, MOST_CACHES = 1 << 17 };

enum { BATCH_WORDS = 512 };

static uint64_t bit_field(uint64_t bits, unsigned shift, unsigned width) {
    return bits >> shift & ((UINT64_C(1) << width) - 1);
}

static enum jemalloc_status read_small_classes(struct jemalloc_heap *heap) {
    for (unsigned i = 0; i < heap->layout->small_class_count; i++) {
        struct bin_info info;
        uint64_t address = heap->handle.bin_infos + (uint64_t)i * heap->layout->bin_info_bytes;
        if (!memory_read(&heap->source, address, &info, sizeof info))
            return JEMALLOC_UNREADABLE;
        if (!info.object_bytes || info.object_bytes % 8 || !info.object_count ||
            info.object_count > JEMALLOC_SLAB_OBJECTS_MAX || info.slab_bytes > UINT32_MAX ||
            info.slab_bytes / info.object_bytes < info.object_count ||
            info.shard_count > JEMALLOC_SHARDS_MAX)
            return JEMALLOC_DAMAGED;
        heap->small_classes[i] = (struct jemalloc_small_class){info.object_bytes, info.slab_bytes,
                                                               info.object_count, info.shard_count};
    }
    return JEMALLOC_OK;
}

enum jemalloc_status jemalloc_open(struct jemalloc_heap *heap, struct memory_source source,
                                   uint64_t handle_address) {
    *heap = (struct jemalloc_heap){.source = source};
    struct jemalloc_handle *handle = &heap->handle;
    if (!memory_read(&source, handle_address, handle, sizeof *handle))
        return JEMALLOC_UNREADABLE;
    handle->version[sizeof handle->version - 1] = '\0';
    if (handle->size_bytes < sizeof *handle || !handle->layout)
        return JEMALLOC_DAMAGED;
    heap->layout = jemalloc_layout_find(handle->layout);
    if (!heap->layout)
        return JEMALLOC_NEWER_LAYOUT;
    uint8_t uses_hpa, junks_on_free;
    if (!memory_read(&source, handle->large_pad, &heap->large_pad, sizeof heap->large_pad) ||
        !memory_read(&source, handle->uses_hpa, &uses_hpa, 1) ||
        !memory_read(&source, handle->junks_on_free, &junks_on_free, 1))
        return JEMALLOC_UNREADABLE;
    heap->uses_hpa = uses_hpa;
    heap->junks_on_free = junks_on_free;
    if (heap->large_pad && heap->large_pad != UINT64_C(1) << heap->layout->page_bits)
        return JEMALLOC_DAMAGED;
    return read_small_classes(heap);
}

struct extent_walk {
    const struct jemalloc_heap *heap;
    jemalloc_extent_visitor *visit;
    void *context;
    uint64_t covered_to; // the end of the last extent
    uint64_t mismatches;
    struct jemalloc_extent extent;
};

static bool describe_slab(struct extent_walk *walk, const struct extent_record *record,
                          uint64_t record_address) {
    const struct jemalloc_heap *heap = walk->heap;
    struct jemalloc_extent *extent = &walk->extent;
    uint64_t class_number = bit_field(record->bits, CLASS_SHIFT, 8);
    if (class_number >= heap->layout->small_class_count)
        return false;
    const struct jemalloc_small_class *class = &heap->small_classes[class_number];
    if (class->slab_bytes != extent->size_bytes || record->address != extent->start)
        return false;
    extent->object_bytes = class->object_bytes;
    extent->object_count = class->object_count;

    size_t words = (class->object_count + 63) / 64;
    const uint64_t *free_bits = record->free;
    if (words * 8 > sizeof record->free) {
        free_bits = extent->used;
        if (!memory_read(&heap->source, record_address + offsetof(struct extent_record, free),
                         extent->used, words * 8))
            return false;
    }
    uint64_t free_count = class->object_count;
    for (size_t i = 0; i < words; i++) {
        uint64_t rest = class->object_count - i * 64;
        extent->used[i] = ~free_bits[i] & (rest < 64 ? (UINT64_C(1) << rest) - 1 : UINT64_MAX);
        free_count -= __builtin_popcountll(extent->used[i]);
    }
    // A slab that is being changed is still a slab, so this does not reject it.
    walk->mismatches +=
        free_count != bit_field(record->bits, FREE_COUNT_SHIFT, heap->layout->page_bits - 2);
    return true;
}

// Fills walk->extent, if the record is that of an extent which holds `page` and is not yet seen.
static bool describe_extent(struct extent_walk *walk, uint64_t page, uint64_t record_address) {
    const struct jemalloc_heap *heap = walk->heap;
    struct jemalloc_extent *extent = &walk->extent;
    struct extent_record record;
    if (!memory_read(&heap->source, record_address, &record, sizeof record))
        return false;
    uint64_t page_mask = ~((UINT64_C(1) << heap->layout->page_bits) - 1);
    extent->start = record.address & page_mask;
    extent->size_bytes = record.size_and_serial & page_mask;
    extent->first_object = record.address;
    extent->object_bytes = extent->object_count = 0;
    if (extent->start > page || page - extent->start >= extent->size_bytes ||
        extent->size_bytes > (UINT64_C(1) << JEMALLOC_ADDRESS_BITS) - extent->start)
        return false;
    if (bit_field(record.bits, STATE_SHIFT, 3) != STATE_ACTIVE) {
        // Free extents merge, so this one may have taken in the last since that was read.
        uint64_t overlap = extent->start < walk->covered_to ? walk->covered_to - extent->start : 0;
        extent->start += overlap;
        extent->size_bytes -= overlap;
        return true;
    }
    if (extent->start < walk->covered_to)
        return false;
    if (bit_field(record.bits, SLAB_BIT, 1))
        return describe_slab(walk, &record, record_address);
    // A large object starts at a random cache line of its first page, which the pad makes up for.
    if (extent->size_bytes <= heap->large_pad || record.address % 8 ||
        record.address - extent->start > heap->large_pad)
        return false;
    extent->object_bytes = extent->size_bytes - heap->large_pad;
    extent->object_count = 1;
    extent->used[0] = 1;
    return true;
}

static bool walk_leaf(struct extent_walk *walk, uint64_t leaf, uint64_t first_page,
                      uint64_t entry_count) {
    unsigned page_bits = walk->heap->layout->page_bits;
    uint64_t entries[BATCH_WORDS];
    for (uint64_t batch = 0; batch < entry_count; batch += BATCH_WORDS) {
        if (first_page + ((batch + BATCH_WORDS) << page_bits) <= walk->covered_to)
            continue;
        if (!memory_read(&walk->heap->source, leaf + batch * 8, entries, sizeof entries)) {
            walk->mismatches++;
            return true;
        }
        for (uint64_t i = 0; i < BATCH_WORDS; i++) {
            uint64_t page = first_page + ((batch + i) << page_bits);
            if (page < walk->covered_to || !(entries[i] & ENTRY_RECORD_MASK))
                continue;
            if (!describe_extent(walk, page, entries[i] & ENTRY_RECORD_MASK)) {
                walk->mismatches++;
                continue;
            }
            walk->covered_to = walk->extent.start + walk->extent.size_bytes;
            if (!walk->visit(walk->context, &walk->extent))
                return false;
        }
    }
    return true;
}

// A leaf takes megabytes, and each maps a GiB or more. Past this many, the root is damaged.
#define MOST_LEAVES 16384

bool jemalloc_each_extent(const struct jemalloc_heap *heap, jemalloc_extent_visitor *visit,
                          void *context, uint64_t *mismatches) {
    struct extent_walk walk = {.heap = heap, .visit = visit, .context = context};
    unsigned page_bits = heap->layout->page_bits;
    unsigned root_bits = (JEMALLOC_ADDRESS_BITS - page_bits) / 2;
    unsigned leaf_bits = JEMALLOC_ADDRESS_BITS - page_bits - root_bits;
    uint64_t root = heap->handle.page_map + heap->layout->page_map_root;
    uint64_t leaves[BATCH_WORDS], leaf_count = 0;
    bool goes_on = true;
    for (uint64_t batch = 0; goes_on && batch >> root_bits == 0; batch += BATCH_WORDS) {
        if (!memory_read(&heap->source, root + batch * 8, leaves, sizeof leaves)) {
            walk.mismatches++;
            continue;
        }
        for (uint64_t i = 0; goes_on && i < BATCH_WORDS; i++) {
            if (leaves[i] && ++leaf_count > MOST_LEAVES)
                walk.mismatches++;
            else if (leaves[i])
                goes_on = walk_leaf(&walk, leaves[i], (batch + i) << (leaf_bits + page_bits),
                                    UINT64_C(1) << leaf_bits);
        }
    }
    *mismatches = walk.mismatches;
    return goes_on;
}

// The root is megabytes long and hardly touched, so only a stretch within one of its pages is read.
unsigned jemalloc_count_leaves_near(const struct jemalloc_heap *heap, uint64_t address) {
    enum { REACH_BYTES = 256, SMALLEST_PAGE_BYTES = 4096 };
    unsigned root_bits = (JEMALLOC_ADDRESS_BITS - heap->layout->page_bits) / 2;
    uint64_t root = heap->handle.page_map + heap->layout->page_map_root;
    uint64_t entry = root + bit_field(address, JEMALLOC_ADDRESS_BITS - root_bits, root_bits) * 8;
    uint64_t page = entry / SMALLEST_PAGE_BYTES * SMALLEST_PAGE_BYTES;
    uint64_t start = MAX(entry - REACH_BYTES, MAX(page, root));
    uint64_t limit = MIN(entry + REACH_BYTES,
                         MIN(page + SMALLEST_PAGE_BYTES, root + (UINT64_C(8) << root_bits)));
    uint64_t leaves[2 * REACH_BYTES / 8];
    unsigned count = 0;
    if (start < limit && limit - start <= sizeof leaves &&
        memory_read(&heap->source, start, leaves, limit - start))
        for (size_t i = 0; i < (limit - start) / 8; i++)
            count += leaves[i] != 0;
    return count;
}

bool jemalloc_find_slab(const struct jemalloc_heap *heap, uint64_t address,
                        struct jemalloc_slab *slab) {
    unsigned page_bits = heap->layout->page_bits;
    unsigned root_bits = (JEMALLOC_ADDRESS_BITS - page_bits) / 2;
    unsigned leaf_bits = JEMALLOC_ADDRESS_BITS - page_bits - root_bits;
    uint64_t root = heap->handle.page_map + heap->layout->page_map_root;
    uint64_t leaf =
        memory_word(&heap->source, root + bit_field(address, page_bits + leaf_bits, root_bits) * 8);
    uint64_t entry =
        memory_word(&heap->source, leaf + bit_field(address, page_bits, leaf_bits) * 8);
    uint64_t bits = leaf ? memory_word(&heap->source, entry & ENTRY_RECORD_MASK) : 0;
    slab->class_number = (uint32_t)bit_field(bits, CLASS_SHIFT, 8);
    slab->free_count = (uint32_t)bit_field(bits, FREE_COUNT_SHIFT, page_bits - 2);
    if (!bit_field(bits, SLAB_BIT, 1) || bit_field(bits, STATE_SHIFT, 3) != STATE_ACTIVE ||
        slab->class_number >= heap->layout->small_class_count)
        return false;
    uint64_t count = heap->small_classes[slab->class_number].object_count;
    slab->used_count = (uint32_t)count - slab->free_count;
    return slab->free_count < count;
}

bool jemalloc_each_arena(const struct jemalloc_heap *heap, jemalloc_address_visitor *visit,
                         void *context) {
    enum { BATCH = 117 };
    _Static_assert(JEMALLOC_ARENAS_MAX % BATCH == 0, "the last batch must end with the array");
    uint64_t arenas[BATCH];
    for (uint64_t first = 0; first < JEMALLOC_ARENAS_MAX; first += BATCH) {
        if (!memory_read(&heap->source, heap->handle.arenas + first * 8, arenas, sizeof arenas))
            continue;
        for (size_t i = 0; i < BATCH; i++)
            if (arenas[i] && !visit(context, arenas[i]))
                return false;
    }
    return true;
}

struct arena_walk {
    const struct jemalloc_heap *heap;
    jemalloc_range_visitor *visit_range;
    jemalloc_address_visitor *visit_object;
    void *context;
    uint64_t block_count, cache_count, cached_bytes;
};

// An arena's caches are in a ring. If its first leaves the ring during the walk, the walk never
// comes back to it, so Brent's method notices any cache that comes round again.
static bool each_cache(struct arena_walk *walk, uint64_t arena,
                       bool (*visit)(struct arena_walk *walk, uint64_t cache)) {
    const struct jemalloc_heap *heap = walk->heap;
    uint64_t first = memory_word(&heap->source, arena + heap->layout->arena_caches);
    uint64_t cache = first, landmark = first;
    for (uint64_t step = 1; cache && ++walk->cache_count <= MOST_CACHES; step++) {
        if (!visit(walk, cache))
            return false;
        if ((step & (step - 1)) == 0)
            landmark = cache;
        cache = memory_word(&heap->source, cache);
        if (cache == first || cache == landmark)
            break;
    }
    return true;
}

static bool visit_thread_state(struct arena_walk *walk, uint64_t cache) {
    const struct jemalloc_layout *layout = walk->heap->layout;
    uint64_t state = cache - layout->thread_cache;
    uint64_t fast_part = memory_word(&walk->heap->source, cache + layout->cache_fast_part);
    // A cache that the program made with `tcache.create` is no thread's, and has its parts in the
    // other order.
    bool is_in_thread_state = fast_part > cache && fast_part - state < layout->thread_bytes;
    return !is_in_thread_state || walk->visit_range(walk->context, state, layout->thread_bytes);
}

static bool visit_arena_metadata(void *context, uint64_t arena) {
    struct arena_walk *walk = context;
    const struct jemalloc_heap *heap = walk->heap;
    uint64_t base = memory_word(&heap->source, arena + heap->layout->arena_base);
    uint64_t address = base ? memory_word(&heap->source, base + heap->layout->base_blocks) : 0;
    struct base_block block;
    for (; address && ++walk->block_count <= MOST_BASE_BLOCKS; address = block.next) {
        if (!memory_read(&heap->source, address, &block, sizeof block) ||
            (address | block.size_bytes) >> JEMALLOC_ADDRESS_BITS)
            break;
        if (!walk->visit_range(walk->context, address, block.size_bytes))
            return false;
    }
    return each_cache(walk, arena, visit_thread_state);
}

bool jemalloc_each_metadata_range(const struct jemalloc_heap *heap, jemalloc_range_visitor *visit,
                                  void *context) {
    struct arena_walk walk = {.heap = heap, .visit_range = visit, .context = context};
    return jemalloc_each_arena(heap, visit_arena_metadata, &walk);
}

static size_t object_count_in(const struct cache_bin *bin) {
    return bin->top ? (uint16_t)(bin->empty - bin->top) / 8 : 0;
}

// A thread may end while it is being read, and its memory then hold anything.
static bool read_cache_bins(const struct jemalloc_heap *heap, uint64_t cache,
                            struct cache_bin *bins) {
    uint64_t fast_part = memory_word(&heap->source, cache + heap->layout->cache_fast_part);
    bool is_whole = memory_read(&heap->source, fast_part + FAST_PART_BINS, bins,
                                heap->layout->cache_bin_count * sizeof *bins);
    for (unsigned i = 0; is_whole && i < heap->layout->cache_bin_count; i++)
        is_whole = object_count_in(&bins[i]) * 8 <= (uint16_t)(bins[i].empty - bins[i].full);
    return is_whole;
}

static bool visit_cache_bin(struct arena_walk *walk, const struct cache_bin *bin) {
    uint64_t objects[BATCH_WORDS];
    size_t count = object_count_in(bin);
    for (size_t done = 0; done < count; done += BATCH_WORDS) {
        size_t batch = count - done < BATCH_WORDS ? count - done : BATCH_WORDS;
        if (!memory_read(&walk->heap->source, bin->top + done * 8, objects, batch * 8))
            break;
        for (size_t i = 0; i < batch; i++)
            if (!walk->visit_object(walk->context, objects[i]))
                return false;
    }
    return true;
}

static bool visit_cache_objects(struct arena_walk *walk, uint64_t cache) {
    const struct jemalloc_heap *heap = walk->heap;
    uint64_t storage = memory_word(&heap->source, cache + heap->layout->cache_storage);
    struct cache_bin bins[JEMALLOC_CACHE_BINS_MAX];
    if (!read_cache_bins(heap, cache, bins))
        return true;
    for (unsigned i = 0; i < heap->layout->cache_bin_count; i++)
        if (!visit_cache_bin(walk, &bins[i]))
            return false;
    return !storage || walk->visit_object(walk->context, storage);
}

static bool visit_arena_caches(void *context, uint64_t arena) {
    return each_cache(context, arena, visit_cache_objects);
}

bool jemalloc_each_cached_object(const struct jemalloc_heap *heap, jemalloc_address_visitor *visit,
                                 void *context) {
    struct arena_walk walk = {.heap = heap, .visit_object = visit, .context = context};
    return jemalloc_each_arena(heap, visit_arena_caches, &walk);
}

// A cache has a bin for each size class, from the smallest up.
static bool add_cached_bytes(struct arena_walk *walk, uint64_t cache) {
    struct cache_bin bins[JEMALLOC_CACHE_BINS_MAX];
    if (!read_cache_bins(walk->heap, cache, bins))
        return true;
    uint64_t object_bytes = 0;
    for (unsigned i = 0; i < walk->heap->layout->cache_bin_count; i++) {
        object_bytes = regular_size_class(object_bytes + 1);
        walk->cached_bytes += object_count_in(&bins[i]) * object_bytes;
    }
    return true;
}

static bool add_arena_cached_bytes(void *context, uint64_t arena) {
    return each_cache(context, arena, add_cached_bytes);
}

uint64_t jemalloc_cached_bytes(const struct jemalloc_heap *heap) {
    struct arena_walk walk = {.heap = heap};
    jemalloc_each_arena(heap, add_arena_cached_bytes, &walk);
    return walk.cached_bytes;
}
