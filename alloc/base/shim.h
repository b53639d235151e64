// What the entry points share. They run inside the program's calls: they allocate only what was
// asked for, and leave errno as jemalloc does.
#pragma once

#include "alloc/base/allocator.h"
#include "alloc/base/start.h"
#include "alloc/jemalloc/calls.h"
#include "sampler/heap/events.h"

#define EXPORTED __attribute__((visibility("default")))

// Gives a function of this file a second name, such as glibc's inner one.
#define ALSO_EXPORTED_AS(function, name) __asm__(".globl " #name "\n.set " #name ", " #function)

// Marks a function that the program calls. It is never inlined, because CALLER_REGISTERS must see
// the program's frame as its caller's.
#define ENTRY __attribute__((noinline))

// Counts a request down. If this returns true, pass jemalloc's result to count_allocation.
static inline bool may_be_sampled(size_t size) {
    if (sampler_passes_over(size))
        return false;
    start_sampler_once();
    return true;
}

// Returns `result`. A request that failed is not sampled.
static inline void *count_allocation(void *result, size_t size, const struct registers *caller) {
    if (result)
        sampler_consider(result, size, caller);
    return result;
}

// The body of an entry point whose `call` allocates `size` bytes.
#define ALLOCATE(size, call) \
    (may_be_sampled(size) ? count_allocation((call), (size), CALLER_REGISTERS()) : (call))

// Ends the pointer's sample, if it has one. It returns false in a signal handler that has
// interrupted the sampler, which then frees the pointer itself when the handler is done.
static inline bool may_free_now(void *pointer) {
    return !filter_may_hold(pointer) || !pointer || sampler_release(pointer);
}

// The C halves of entries.S.
void *malloc_slowly(size_t size);
void free_slowly(void *pointer);
void *calloc_slowly(size_t count, size_t size);
void *realloc_slowly(void *pointer, size_t size);
void *realloc_gave_null(size_t size);

EXPORTED void *mallocx(size_t size, int flags);
EXPORTED void *rallocx(void *pointer, size_t size, int flags);
EXPORTED size_t xallocx(void *pointer, size_t size, size_t extra, int flags);
EXPORTED void dallocx(void *pointer, int flags);
EXPORTED void sdallocx(void *pointer, size_t size, int flags);
EXPORTED int mallctl(const char *name, void *old, size_t *old_size, void *value, size_t value_size);
EXPORTED int mallctlnametomib(const char *name, size_t *mib, size_t *length);
EXPORTED int mallctlbymib(const size_t *mib, size_t length, void *old, size_t *old_size,
                          void *value, size_t value_size);
