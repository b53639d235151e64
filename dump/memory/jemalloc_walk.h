// Walks a jemalloc heap through a memory source: its extents, its own metadata and its thread
// caches. It takes no lock, so in a running process each extent is seen at a different moment.
//
// What it reads is untrusted: every walk ends, whatever the memory holds. Nothing here allocates,
// and only the source can touch errno. A walk needs about 10 KiB of stack.
#pragma once

#include "dump/base/memory_source.h"
#include "dump/memory/jemalloc_layout.h"

enum {
    JEMALLOC_ADDRESS_BITS = 48,
    JEMALLOC_SHARDS_MAX = 64,
    JEMALLOC_SMALL_CLASSES_MAX = 64,
    JEMALLOC_SLAB_OBJECTS_MAX = 8192, // of 8 bytes each, in a page of 64 KiB
    JEMALLOC_ARENAS_MAX = 4095,
    JEMALLOC_CACHE_BINS_MAX = 80,
};

enum jemalloc_status {
    JEMALLOC_OK,
    JEMALLOC_UNREADABLE,
    JEMALLOC_NEWER_LAYOUT, // the library knows a layout that this reader does not
    JEMALLOC_DAMAGED,
};

struct jemalloc_heap {
    struct memory_source source;
    struct jemalloc_handle handle;
    const struct jemalloc_layout *layout;
    uint64_t large_pad; // what a large object's extent has beyond the object
    bool uses_hpa;      // then free pages are in no extent
    bool junks_on_free;
    struct jemalloc_small_class {
        uint64_t object_bytes, slab_bytes, object_count;
        uint64_t shard_count; // how many bins each arena has for the class
    } small_classes[JEMALLOC_SMALL_CLASSES_MAX];
};

// Reads the handle at an address, and the settings that it points to.
enum jemalloc_status jemalloc_open(struct jemalloc_heap *heap, struct memory_source source,
                                   uint64_t handle_address);

// A run of pages. It is free, or holds one large object, or is a slab of equal small ones.
struct jemalloc_extent {
    uint64_t start, size_bytes;
    uint64_t first_object, object_bytes;
    uint32_t object_count;                         // 0 if the extent is free
    uint64_t used[JEMALLOC_SLAB_OBJECTS_MAX / 64]; // a bit for each; those in thread caches are set
};

// Each visitor returns false to end its walk, which then returns false too.
typedef bool jemalloc_extent_visitor(void *context, const struct jemalloc_extent *extent);
typedef bool jemalloc_range_visitor(void *context, uint64_t start, uint64_t size_bytes);
typedef bool jemalloc_address_visitor(void *context, uint64_t address);

// Visits extents in order of address, and they never overlap. `*mismatches` counts those that
// disagreed with the page map or with their own count of free objects: in a heap that stands
// still there are none, but for an operation in flight.
bool jemalloc_each_extent(const struct jemalloc_heap *heap, jemalloc_extent_visitor *visit,
                          void *context, uint64_t *mismatches);

struct jemalloc_slab {
    uint32_t class_number;           // among the heap's small_classes
    uint32_t used_count, free_count; // the first is above 0, and includes thread caches' objects
};

// Looks an address up in the page map. False unless it is in a slab.
bool jemalloc_find_slab(const struct jemalloc_heap *heap, uint64_t address,
                        struct jemalloc_slab *slab);

// How many leaves the page map has for up to 32 on either side of an address's own.
unsigned jemalloc_count_leaves_near(const struct jemalloc_heap *heap, uint64_t address);

// Visits the address of each arena_t.
bool jemalloc_each_arena(const struct jemalloc_heap *heap, jemalloc_address_visitor *visit,
                         void *context);

// Visits the memory outside extents in which jemalloc keeps pointers of its own: its base blocks,
// and each thread's state.
bool jemalloc_each_metadata_range(const struct jemalloc_heap *heap, jemalloc_range_visitor *visit,
                                  void *context);

// Visits the objects that extents count as used but that the program does not have: those in
// thread caches, and the caches' own arrays.
bool jemalloc_each_cached_object(const struct jemalloc_heap *heap, jemalloc_address_visitor *visit,
                                 void *context);

// The bytes of the free objects in thread caches. It needs only 4 KiB of stack.
uint64_t jemalloc_cached_bytes(const struct jemalloc_heap *heap);
