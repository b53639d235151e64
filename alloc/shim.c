// The malloc family and jemalloc's own API. entries.S has the fast halves of the first four.
#include "alloc/base/shim.h"

#include "alloc/jemalloc/give_back.h"
#include "sampler/heap/heap.h"

#include <errno.h>
#include <gnu/libc-version.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

ENTRY void *malloc_slowly(size_t size) {
    return ALLOCATE(size, je_malloc(size));
}

// A signal handler that has interrupted the sampler leaves it to the interrupted call.
static void after_freeing(void) {
    if (heap_has_fallen && !guard_is_inside()) {
        heap_has_fallen = false;
        give_back_spare_pages();
    }
}

void free_slowly(void *pointer) {
    if (may_free_now(pointer))
        je_free(pointer);
    after_freeing();
}

ENTRY void *calloc_slowly(size_t count, size_t size) {
    return ALLOCATE(count * size, je_calloc(count, size));
}

// A signal handler that has interrupted the sampler cannot take its locks, so it cannot end a
// sample. Resizing in place could hand the sampled address to another thread while the sample still
// lives. So the contents are copied to a new object, and the old one's free is put off.
static bool must_move(const void *pointer) {
    return guard_is_inside() && pointer && filter_may_hold(pointer);
}

static void *move(void *pointer, void *to, size_t size) {
    size_t old_size = sallocx(pointer, 0);
    if (to)
        memcpy(to, pointer, size < old_size ? size : old_size);
    if (to || size == 0)
        free_slowly(pointer);
    return to;
}

// jemalloc's realloc sets no errno itself. It relies on the mmap that failed, whose errno
// jemalloc_errno.c discards.
void *realloc_gave_null(size_t size) {
    if (size)
        errno = ENOMEM;
    return NULL;
}

ENTRY void *realloc_slowly(void *pointer, size_t size) {
    if (must_move(pointer))
        return move(pointer, size ? je_malloc(size) : NULL, size);
    start_sampler_once();
    struct ledger_sample *old = sampler_begin_resize(pointer);
    void *result = je_realloc(pointer, size);
    if (result || size == 0)
        sampler_end_resize(old, result, size, CALLER_REGISTERS());
    else
        sampler_cancel_resize(old);
    after_freeing();
    return result ? result : realloc_gave_null(size);
}

EXPORTED ENTRY int posix_memalign(void **result, size_t alignment, size_t size) {
    bool is_candidate = may_be_sampled(size);
    int error = je_posix_memalign(result, alignment, size);
    if (is_candidate && !error)
        count_allocation(*result, size, CALLER_REGISTERS());
    return error;
}

static bool is_power_of_two(size_t number) {
    return number && !(number & (number - 1));
}

// jemalloc refuses an alignment that is no power of two, where glibc takes the next one. One that
// has no next is left for jemalloc to refuse.
static size_t rounded_alignment(size_t alignment) {
    if (is_power_of_two(alignment) || alignment > SIZE_MAX / 2)
        return alignment;
    return alignment ? (size_t)1 << (SIZE_WIDTH - __builtin_clzl(alignment)) : 1;
}

EXPORTED ENTRY void *aligned_alloc(size_t alignment, size_t size) {
    // Until 2.38, glibc's was memalign under another name.
    if (!is_power_of_two(alignment) && strverscmp(gnu_get_libc_version(), "2.38") < 0)
        alignment = rounded_alignment(alignment);
    return ALLOCATE(size, je_aligned_alloc(alignment, size));
}

EXPORTED ENTRY void *memalign(size_t alignment, size_t size) {
    return ALLOCATE(size, je_aligned_alloc(rounded_alignment(alignment), size));
}
ALSO_EXPORTED_AS(memalign, __libc_memalign);

EXPORTED ENTRY void *valloc(size_t size) {
    return ALLOCATE(size, je_aligned_alloc(getauxval(AT_PAGESZ), size));
}
ALSO_EXPORTED_AS(valloc, __libc_valloc);

// jemalloc rounds a size up to its alignment, as this must.
EXPORTED ENTRY void *pvalloc(size_t size) {
    return ALLOCATE(size, je_aligned_alloc(getauxval(AT_PAGESZ), size));
}
ALSO_EXPORTED_AS(pvalloc, __libc_pvalloc);

ENTRY void *mallocx(size_t size, int flags) {
    return ALLOCATE(size, je_mallocx(size, flags));
}

ENTRY void *rallocx(void *pointer, size_t size, int flags) {
    if (must_move(pointer))
        return move(pointer, je_mallocx(size, flags), size);
    struct ledger_sample *old = sampler_begin_resize(pointer);
    void *result = je_rallocx(pointer, size, flags);
    if (result)
        sampler_end_resize(old, result, size, CALLER_REGISTERS());
    else
        sampler_cancel_resize(old);
    after_freeing();
    return result ? result : realloc_gave_null(size);
}

// xallocx resizes in place, and returns the usable size whether or not it could. It has succeeded
// if that lies between `size` and the size class of `size + extra`.
ENTRY size_t xallocx(void *pointer, size_t size, size_t extra, int flags) {
    size_t usable = je_xallocx(pointer, size, extra, flags);
    size_t most = size + extra < size ? SIZE_MAX : size + extra;
    bool has_resized = usable >= size && (usable <= most || usable == nallocx(most, flags));
    // No other thread can be given this address meanwhile, so the old sample can end after the
    // call.
    if (has_resized && !guard_is_inside())
        sampler_end_resize(sampler_begin_resize(pointer), pointer, usable < most ? usable : most,
                           CALLER_REGISTERS());
    return usable;
}

void dallocx(void *pointer, int flags) {
    if (may_free_now(pointer))
        je_dallocx(pointer, flags);
    after_freeing();
}

void sdallocx(void *pointer, size_t size, int flags) {
    if (may_free_now(pointer))
        je_sdallocx(pointer, size, flags);
    after_freeing();
}
