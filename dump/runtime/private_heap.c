// Small blocks are cut from chunks, in sizes that are powers of two, and are reused through a list
// for each size. A large block is a mapping of its own, which grows with no copy.
#include "dump/runtime/private_heap.h"

#include "dump/base/units.h"
#include "dump/runtime/reserve.h"

#include <errno.h>
#include <stdalign.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CHUNK_BYTES (128 * KIB)
#define LARGEST_REQUEST (SIZE_MAX / 2) // so that adding a header cannot overflow

enum { SMALLEST_BLOCK = 16, SMALL_SIZES = 11, LARGEST_SMALL = SMALLEST_BLOCK << (SMALL_SIZES - 1) };

// At the start of every mapping. Those of a heap form a ring.
struct region {
    alignas(max_align_t) struct region *previous, *next;
    size_t bytes;
};

// Just before every block.
struct header {
    alignas(max_align_t) struct private_heap *heap;
    size_t capacity;
};

// It lies at the start of its own first chunk.
struct private_heap {
    struct region first;
    bool is_inherited;
    char *uncut, *chunk_end;
    void *freed[SMALL_SIZES]; // each is a list through the blocks' first words
};

static _Thread_local struct private_heap *current;

static struct region *map_region(size_t bytes, bool is_inherited) {
    struct region *region = reserve_map(bytes, 0);
    if (!region)
        return NULL;
    if (!is_inherited)
        syscall(SYS_madvise, region, bytes, MADV_DONTFORK);
    *region = (struct region){region, region, bytes};
    return region;
}

static void join_neighbours(struct region *region) {
    region->previous->next = region->next->previous = region;
}

// Returns the first usable byte.
static void *add_region(struct private_heap *heap, size_t usable_bytes) {
    struct region *region = map_region(sizeof *region + usable_bytes, heap->is_inherited);
    if (!region)
        return NULL;
    region->previous = &heap->first;
    region->next = heap->first.next;
    join_neighbours(region);
    return region + 1;
}

static void remove_region(struct region *region) {
    region->previous->next = region->next;
    region->next->previous = region->previous;
    syscall(SYS_munmap, region, region->bytes);
}

struct private_heap *private_heap_enter(bool is_inherited) {
    struct private_heap *heap = (void *)map_region(CHUNK_BYTES, is_inherited);
    if (heap) {
        heap->is_inherited = is_inherited;
        heap->uncut = (char *)(heap + 1);
        heap->chunk_end = (char *)heap + CHUNK_BYTES;
    }
    return private_heap_use(heap);
}

void private_heap_delete(struct private_heap *heap) {
    if (!heap)
        return;
    int saved_errno = errno;
    while (heap->first.next != &heap->first)
        remove_region(heap->first.next);
    remove_region(&heap->first);
    if (!current)
        reserve_renew();
    errno = saved_errno;
}

struct private_heap *private_heap_use(struct private_heap *heap) {
    struct private_heap *before = current;
    current = heap;
    return before;
}

static unsigned small_size_index(size_t size) {
    unsigned index = 0;
    while ((size_t)SMALLEST_BLOCK << index < size)
        index++;
    return index;
}

static struct header *cut(struct private_heap *heap, size_t bytes) {
    if (bytes > (size_t)(heap->chunk_end - heap->uncut)) {
        size_t usable_bytes = CHUNK_BYTES - sizeof(struct region);
        char *chunk = add_region(heap, usable_bytes);
        if (!chunk)
            return NULL;
        heap->uncut = chunk;
        heap->chunk_end = chunk + usable_bytes;
    }
    heap->uncut += bytes;
    return (struct header *)(heap->uncut - bytes);
}

static void *allocate(struct private_heap *heap, size_t size) {
    struct header *header = NULL;
    if (heap && size <= LARGEST_SMALL) {
        unsigned index = small_size_index(size);
        void **reused = heap->freed[index];
        if (reused) {
            heap->freed[index] = *reused;
            return reused;
        }
        size = (size_t)SMALLEST_BLOCK << index;
        header = cut(heap, sizeof *header + size);
    } else if (heap && size <= LARGEST_REQUEST) {
        header = add_region(heap, sizeof *header + size);
    }
    if (!header) {
        errno = ENOMEM;
        return NULL;
    }
    *header = (struct header){heap, size};
    return header + 1;
}

static struct header *header_of(void *block) {
    return (struct header *)block - 1;
}

static struct region *region_of_large(void *block) {
    return (struct region *)header_of(block) - 1;
}

static void release(void *block) {
    const struct header *header = header_of(block);
    if (header->capacity > LARGEST_SMALL) {
        remove_region(region_of_large(block));
        return;
    }
    void **list = &header->heap->freed[small_size_index(header->capacity)];
    *(void **)block = *list;
    *list = block;
}

// Returns NULL if the kernel will not.
static void *grow_large(void *block, size_t size) {
    struct region *region = region_of_large(block);
    size_t bytes = sizeof *region + sizeof(struct header) + size;
    region = (void *)syscall(SYS_mremap, region, region->bytes, bytes, MREMAP_MAYMOVE);
    if (region == MAP_FAILED)
        return NULL;
    region->bytes = bytes;
    join_neighbours(region);
    struct header *header = (struct header *)(region + 1);
    header->capacity = size;
    return header + 1;
}

// A product that overflows becomes a size that is refused.
static size_t product(size_t count, size_t size) {
    return __builtin_mul_overflow(count, size, &size) ? SIZE_MAX : size;
}

void *malloc(size_t size) {
    return allocate(current, size);
}

void *calloc(size_t count, size_t size) {
    size = product(count, size);
    void *block = allocate(current, size);
    return block && size <= LARGEST_SMALL ? memset(block, 0, size) : block;
}

void *realloc(void *block, size_t size) {
    if (!block)
        return allocate(current, size);
    struct header old = *header_of(block);
    if (size <= old.capacity)
        return block;
    bool may_remap = old.capacity > LARGEST_SMALL && size <= LARGEST_REQUEST;
    void *grown = may_remap ? grow_large(block, size) : NULL;
    if (!grown && (grown = allocate(old.heap, size))) {
        memcpy(grown, block, old.capacity);
        release(block);
    }
    return grown;
}

void *reallocarray(void *block, size_t count, size_t size) {
    return realloc(block, product(count, size)); // NOLINT(*UnixAPI): a size of 0 is fine here
}

void free(void *block) {
    if (block)
        release(block);
}
