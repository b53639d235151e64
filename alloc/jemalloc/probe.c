// A program that the build runs, and no part of the library. It is linked with the same jemalloc,
// builds a heap that it knows, and tries each layout that is pinned for that version. A layout is
// proved if a walk finds exactly that heap, and the counters are those that jemalloc reports. Then
// cache_proof.c tries our way into the thread's cache. The verdicts are printed as a header.
#include "alloc/jemalloc/cache_proof.h"
#include "alloc/jemalloc/handle.h"
#include "alloc/jemalloc/statistics.h"
#include "dump/base/count_of.h"
#include "dump/memory/own_memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Free pages must stay dirty however long the probe takes.
const char *malloc_conf = "dirty_decay_ms:-1";

// An archive comes with no header.
void *mallocx(size_t size, int flags);
size_t sallocx(const void *pointer, int flags);
int mallctl(const char *name, void *old, size_t *old_size, void *value, size_t value_size);

enum { OBJECT_COUNT = 6000, LARGEST_BITS = 19 };
#define MALLOCX_ARENA(number) ((int)((number) + 1) << 20)
#define MALLOCX_TCACHE_NONE (1 << 8)

static struct known_object { uint64_t address, size_bytes; } known[OBJECT_COUNT];
static size_t known_count;

// A wrong layout leads to wild addresses, which this source survives.
static struct own_memory memory;

static int by_address(const void *left, const void *right) {
    const struct known_object *a = left, *b = right;
    return (a->address > b->address) - (a->address < b->address);
}

// Objects of every small class and of many large ones, in two arenas, with holes between them.
// Some of those that are freed stay in the thread's cache.
static bool build_heap(void) {
    unsigned arena;
    size_t arena_size = sizeof arena;
    if (mallctl("arenas.create", &arena, &arena_size, NULL, 0) != 0)
        return false;
    static void *objects[OBJECT_COUNT];
    for (size_t i = 0; i < OBJECT_COUNT; i++) {
        size_t size = 1 + i * 2654435761U % ((size_t)2 << i % LARGEST_BITS);
        objects[i] = mallocx(size, i % 5 ? 0 : MALLOCX_ARENA(arena) | MALLOCX_TCACHE_NONE);
        if (!objects[i])
            return false;
    }
    for (size_t i = 0; i < OBJECT_COUNT; i++) {
        if (i % 3 == 0)
            free(objects[i]);
        else
            known[known_count++] =
                (struct known_object){(uintptr_t)objects[i], sallocx(objects[i], 0)};
    }
    qsort(known, known_count, sizeof *known, by_address);
    return true;
}

struct trial {
    uint64_t cached[OBJECT_COUNT * 4];
    size_t cached_count, found_count;
    uint64_t metadata_bytes;
    struct thread_state thread;
};

static bool note_cached(void *context, uint64_t address) {
    struct trial *trial = context;
    trial->cached[trial->cached_count++] = address;
    return trial->cached_count < COUNT_OF(trial->cached);
}

static bool is_cached(const struct trial *trial, uint64_t address) {
    for (size_t i = 0; i < trial->cached_count; i++)
        if (trial->cached[i] == address)
            return true;
    return false;
}

// Each used object must be a known one of the right size, or else be in the cache.
static bool check_extent(void *context, const struct jemalloc_extent *extent) {
    struct trial *trial = context;
    for (uint32_t i = 0; i < extent->object_count; i++) {
        if (!(extent->used[i / 64] >> i % 64 & 1))
            continue;
        struct known_object key = {.address = extent->first_object + i * extent->object_bytes};
        struct known_object *object = bsearch(&key, known, known_count, sizeof key, by_address);
        if (is_cached(trial, key.address) == (object != NULL) ||
            (object && object->size_bytes != extent->object_bytes))
            return false;
        trial->found_count += object != NULL;
    }
    return true;
}

static bool note_metadata(void *context, uint64_t start, uint64_t size_bytes) {
    struct trial *trial = context;
    char *allocated = NULL;
    size_t size = sizeof allocated;
    mallctl("thread.allocatedp", &allocated, &size, NULL, 0);
    uint64_t offset = (uintptr_t)allocated - start;
    if (offset < size_bytes)
        trial->thread = (struct thread_state){allocated - offset, size_bytes, offset};
    else
        trial->metadata_bytes += size_bytes;
    return true;
}

static bool add_extent(void *context, const struct jemalloc_extent *extent) {
    *(uint64_t *)context += extent->size_bytes;
    return true;
}

static uint64_t statistic(const char *name) {
    size_t value = 0, size = sizeof value;
    mallctl(name, &value, &size, NULL, 0);
    return value;
}

// The extents and the base blocks together must be all that jemalloc has taken from the kernel.
static bool covers_all_memory(const struct jemalloc_heap *heap, uint64_t metadata_bytes) {
    uint64_t epoch = 1, extent_bytes = 0, mismatches;
    mallctl("epoch", NULL, NULL, &epoch, sizeof epoch);
    jemalloc_each_extent(heap, add_extent, &extent_bytes, &mismatches);
    return extent_bytes + metadata_bytes == statistic("stats.mapped") + statistic("stats.retained");
}

static bool take_range(void *context, uint64_t start, uint64_t size_bytes) {
    (void)start;
    return size_bytes &&
           !__builtin_sub_overflow(*(uint64_t *)context, size_bytes, (uint64_t *)context);
}

// Reading allocates a buffer. The first reading leaves one in the thread's cache, so that later
// ones change no counter but the cache's, which is read after the buffer is back.
static bool counters_agree(const struct jemalloc_heap *heap) {
    struct jemalloc_counters read, asked;
    return jemalloc_read_counters(heap, &read) && jemalloc_ask_counters(&asked) &&
           jemalloc_ask_counters(&asked) && jemalloc_read_counters(heap, &read) &&
           memcmp(&read, &asked, sizeof read) == 0 && read.dirty_bytes &&
           jemalloc_each_dirty_range(heap, take_range, &read.dirty_bytes) && read.dirty_bytes == 0;
}

static bool is_proved(uint32_t layout, struct trial *trial) {
    memset(trial, 0, sizeof *trial);
    struct jemalloc_handle handle = JEMALLOC_HANDLE(layout);
    struct jemalloc_heap heap;
    uint64_t mismatches;
    return jemalloc_open(&heap, memory.source, (uintptr_t)&handle) == JEMALLOC_OK &&
           jemalloc_each_cached_object(&heap, note_cached, trial) &&
           jemalloc_each_extent(&heap, check_extent, trial, &mismatches) && !mismatches &&
           trial->found_count == known_count &&
           jemalloc_each_metadata_range(&heap, note_metadata, trial) && trial->thread.start &&
           covers_all_memory(&heap, trial->metadata_bytes) && counters_agree(&heap);
}

static int print_verdicts(uint32_t layout, const struct thread_state *thread) {
    bool has_cache = cache_is_proved(thread);
    printf("#define JEMALLOC_LAYOUT %u\n", layout);
    if (has_cache)
        printf("#define JEMALLOC_CACHE_BASE %zu\n", thread->cache_base);
    return fflush(stdout) != 0;
}

int main(void) {
    if (!own_memory_open(&memory) || !build_heap()) {
        fprintf(stderr, "jemalloc_probe: cannot build a heap\n");
        return 1;
    }
    const struct jemalloc_layout *layout;
    for (uint32_t number = 1; (layout = jemalloc_layout_find(number)); number++) {
        if (strcmp(layout->version, JEMALLOC_ARCHIVE_VERSION) != 0)
            continue;
        static struct trial trial;
        if (is_proved(number, &trial))
            return print_verdicts(number, &trial.thread);
    }
    fprintf(stderr, "error: this jemalloc " JEMALLOC_ARCHIVE_VERSION " is configured so that no "
                    "layout in dump/memory/jemalloc_layout.c fits it\n");
    return 1;
}
