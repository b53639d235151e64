// A small request is counted down like any other, and goes on to the pools. The one that uses the
// countdown up is served from malloc instead: Python passes on what is too large for its pools, and
// never moves a block into them when it shrinks. So that block is sampled, resized and freed like
// any other, and Python's free needs no hook.
#include "alloc/hooks/python_pools.h"

#include "alloc/base/shim.h"
#include "dump/base/count_of.h"
#include "sampler/ledger/ledger.h"
#include "sampler/os/loaded_symbols.h"
#include "sampler/python/interpreter.h"

#include <string.h>
#include <sys/mman.h>

enum { LARGEST_POOLED_BYTES = 512, DOMAIN_MEM = 1, DOMAIN_OBJECT = 2 };

// PyMemAllocatorEx. The pools' functions ignore their context.
struct allocator {
    void *context;
    void *(*malloc)(void *context, size_t size);
    void *(*calloc)(void *context, size_t count, size_t size);
    void *(*realloc)(void *context, void *block, size_t size);
    void (*free)(void *context, void *block);
};

// The functions of each interpreter's pools, which are the context of our hooks. A program can load
// several, and we cannot tell when one is no longer used, so an entry is never reused.
static struct allocator hooked[32];
static unsigned hooked_count;

// Between these, malloc counts nothing. The second returns whether it was called.
static inline uint64_t suspend_counting(void) {
    uint64_t countdown = sampler_countdown;
    sampler_countdown = CHECKPOINT_BYTES;
    return countdown;
}

static inline bool resume_counting(uint64_t countdown) {
    bool was_called = sampler_countdown != CHECKPOINT_BYTES;
    sampler_countdown = countdown;
    return was_called;
}

// The sample's innermost frame is in this function's only caller, which tells a reader that the
// objects which it stands for are in the pools.
__attribute__((noinline)) static void consider_pooled(void *block, size_t size) {
    const struct registers *caller = CALLER_REGISTERS();
    if (!SHARED(ledger->python.pooled_address))
        SHARE(ledger->python.pooled_address, caller->pc - 1);
    sampler_consider(block, size, caller);
}

// `old` is the block to resize, or NULL.
__attribute__((cold, noinline)) static void *take_from_malloc(struct allocator *pools, void *old,
                                                              size_t size, bool is_zeroed) {
    if (!size || !sampler_is_running())
        return is_zeroed ? pools->calloc(pools, 1, size) : pools->realloc(pools, old, size);
    uint64_t countdown = suspend_counting();
    void *large = is_zeroed ? pools->calloc(pools, 1, LARGEST_POOLED_BYTES + 1)
                            : pools->realloc(pools, old, LARGEST_POOLED_BYTES + 1);
    void *fitted = large ? pools->realloc(pools, large, size) : NULL;
    void *block = fitted ? fitted : large;
    // Otherwise its free would not be seen: this version pools larger blocks too.
    if (resume_counting(countdown) && block) {
        consider_pooled(block, size);
    } else if (block) {
        SHARE(ledger->python.pools, PYTHON_POOLS_OTHER_ALLOCATOR);
        countdown_pick(size, &(struct weight){0});
    }
    return block;
}

// Whether the request needs nothing more of us. malloc counts the large ones itself. It subtracts
// in place, as alloc/entries.S does, which takes a fifth off the cost of a loop of arithmetic.
static inline bool passes_over(size_t size) {
    if (__builtin_expect(size > LARGEST_POOLED_BYTES, 0))
        return true;
#ifdef __x86_64__
    bool is_used_up;
    __asm__("sub %2, %0" : "+m"(sampler_countdown), "=@ccbe"(is_used_up) : "r"(size));
    if (__builtin_expect(is_used_up, 0))
        sampler_countdown += size;
    return !is_used_up;
#else
    return sampler_passes_over(size);
#endif
}

__attribute__((aligned(32))) static void *pools_malloc(void *context, size_t size) {
    struct allocator *pools = context;
    return passes_over(size) ? pools->malloc(pools, size)
                             : take_from_malloc(pools, NULL, size, false);
}

// Python has checked that the product does not overflow.
static void *pools_calloc(void *context, size_t count, size_t size) {
    struct allocator *pools = context;
    return passes_over(count * size) ? pools->calloc(pools, count, size)
                                     : take_from_malloc(pools, NULL, count * size, true);
}

static void *pools_realloc(void *context, void *old, size_t size) {
    struct allocator *pools = context;
    if (size > LARGEST_POOLED_BYTES)
        return pools->realloc(pools, old, size);
    if (!passes_over(size))
        return take_from_malloc(pools, old, size, false);
    // The block may be malloc's, which would count it a second time.
    uint64_t countdown = suspend_counting();
    void *block = pools->realloc(pools, old, size);
    resume_counting(countdown);
    return block;
}

static void *exported(const struct link_map *module, const char *name) {
    return definition_address(definition_in(module, name));
}

// NULL if there is no room.
static struct allocator *remember(const struct allocator *pools) {
    for (struct allocator *known = hooked; known < hooked + COUNT_OF(hooked); known++)
        if (memcmp(known, pools, sizeof *pools) == 0)
            return known;
    unsigned index = __atomic_fetch_add(&hooked_count, 1, __ATOMIC_RELAXED);
    return index < COUNT_OF(hooked) ? memcpy(&hooked[index], pools, sizeof *pools) : NULL;
}

static bool install(const struct link_map *module) {
    typedef void exchange(int domain, struct allocator *allocator);
    exchange *get = (exchange *)exported(module, "PyMem_GetAllocator");
    exchange *set = (exchange *)exported(module, "PyMem_SetAllocator");
    if (!get || !set)
        return false;
    struct allocator found;
    get(DOMAIN_OBJECT, &found);
    struct allocator *pools = remember(&found);
    if (!pools)
        return false;
    struct allocator ours = {pools, pools_malloc, pools_calloc, pools_realloc, pools->free};
    set(DOMAIN_MEM, &ours);
    set(DOMAIN_OBJECT, &ours);
    return true;
}

// The name is NULL once anything wraps the allocators, as we and tracemalloc do.
static enum python_pools choose(const struct link_map *module, const char *allocator_name) {
    enum python_pools before = SHARED(ledger->python.pools);
    if (!python_is_enabled())
        return PYTHON_POOLS_OFF;
    if (!allocator_name)
        return before ? before : PYTHON_POOLS_OTHER_ALLOCATOR;
    if (strcmp(allocator_name, "pymalloc") == 0)
        return install(module) ? PYTHON_POOLS_SAMPLED : PYTHON_POOLS_OTHER_ALLOCATOR;
    if (strcmp(allocator_name, "pymalloc_debug") == 0)
        return PYTHON_POOLS_DEBUG_HOOKS;
    return strstr(allocator_name, "mimalloc") ? PYTHON_POOLS_MIMALLOC
                                              : PYTHON_POOLS_OTHER_ALLOCATOR;
}

// An interpreter maps its first arena as it makes its first object, when it has chosen its
// allocators and has one thread. A constructor would be too early, and would miss a dlopen.
bool python_pools_note_mmap(size_t size, int flags, uintptr_t caller) {
    // The larger arena is that of a build for huge pages. mimalloc reserves address space.
    bool is_arena = size == MIB || size == 2 * MIB || (size > MIB && flags & MAP_NORESERVE);
    struct dl_find_object object;
    if (!is_arena || (flags & (MAP_TYPE | MAP_ANONYMOUS)) != (MAP_PRIVATE | MAP_ANONYMOUS) ||
        !sampler_is_running() || !sampler_is_sampling() ||
        _dl_find_object((void *)caller, &object) != 0)
        return false;
    const char *(*current_allocator)(void) =
        (const char *(*)(void))exported(object.dlfo_link_map, "_PyMem_GetCurrentAllocatorName");
    if (!current_allocator)
        return false;
    int saved_errno = errno;
    const char *name = current_allocator();
    bool has_pools = !name || strncmp(name, "malloc", strlen("malloc")) != 0;
    if (has_pools)
        SHARE(ledger->python.pools, choose(object.dlfo_link_map, name));
    errno = saved_errno;
    return has_pools;
}
