// The malloc family, each passed on to its next definition. entries.S has the fast halves of the
// first four. They are all hooks, so those that are the C library's get entered in its table.
#include "alloc/base/hook.h"
#include "alloc/base/shim.h"
#include "alloc/own/counted.h"

HOOK_IN_ASSEMBLY(void *, malloc, (size_t size));
HOOK_IN_ASSEMBLY(void, free, (void *pointer));
HOOK_IN_ASSEMBLY(void *, calloc, (size_t count, size_t size));
HOOK_IN_ASSEMBLY(void *, realloc, (void *pointer, size_t size));

#define NEXT_ENTRY(name) ((entry_function *)hook_next(&name##_hook))
#define COUNTED(name, shape, ...) \
    call_counted(&(struct entry_call){NEXT_ENTRY(name), {__VA_ARGS__}}, shape, CALLER_REGISTERS())

void *own_calloc(size_t count, size_t size);
void *own_realloc(void *pointer, size_t size);

static void *first_malloc(size_t size);
static void first_free(void *pointer);

// entries.S jumps through these.
void *(*_Atomic next_malloc)(size_t) = first_malloc;
void (*_Atomic next_free)(void *) = first_free;

static void *first_malloc(size_t size) {
    next_malloc = NEXT(malloc);
    return next_malloc(size);
}

static void first_free(void *pointer) {
    next_free = NEXT(free);
    next_free(pointer);
}

void *own_malloc(size_t size) {
    return next_malloc(size);
}

// The C library's never call another by its name.
void *own_calloc(size_t count, size_t size) {
    return calloc_hook.next_is_libcs ? NEXT(calloc)(count, size)
                                     : call_uncounted(count, size, 0, 0, NEXT_ENTRY(calloc));
}

void *own_realloc(void *pointer, size_t size) {
    return realloc_hook.next_is_libcs
               ? NEXT(realloc)(pointer, size)
               : call_uncounted((uintptr_t)pointer, size, 0, 0, NEXT_ENTRY(realloc));
}

ENTRY void *malloc_slowly(size_t size) {
    start_sampler_once();
    return COUNTED(malloc, SHAPE_SIZE_FIRST, size);
}

void free_slowly(void *pointer) {
    if (may_free_now(pointer))
        next_free(pointer);
}

ENTRY void *calloc_slowly(size_t count, size_t size) {
    return COUNTED(calloc, SHAPE_PRODUCT, count, size);
}

ENTRY void *realloc_slowly(void *pointer, size_t size) {
    return COUNTED(realloc, SHAPE_RESIZE, (uintptr_t)pointer, size);
}

void *realloc_gave_null(size_t size) {
    (void)size; // the allocator has set errno
    return NULL;
}

HOOK_ANY_VERSION(ENTRY int, posix_memalign, (void **result, size_t alignment, size_t size)) {
    return (int)(uintptr_t)COUNTED(posix_memalign, SHAPE_POSIX_MEMALIGN, (uintptr_t)result,
                                   alignment, size);
}

HOOK_ANY_VERSION(ENTRY void *, aligned_alloc, (size_t alignment, size_t size)) {
    return COUNTED(aligned_alloc, SHAPE_SIZE_SECOND, alignment, size);
}

HOOK_ANY_VERSION(ENTRY void *, memalign, (size_t alignment, size_t size)) {
    return COUNTED(memalign, SHAPE_SIZE_SECOND, alignment, size);
}

HOOK_ANY_VERSION(ENTRY void *, valloc, (size_t size)) {
    return COUNTED(valloc, SHAPE_SIZE_FIRST, size);
}

HOOK_ANY_VERSION(ENTRY void *, pvalloc, (size_t size)) {
    return COUNTED(pvalloc, SHAPE_SIZE_FIRST, size);
}

void *own_aligned_alloc(size_t alignment, size_t size) {
    return call_uncounted(alignment, size, 0, 0, NEXT_ENTRY(memalign));
}

// A wrapper of malloc reaches the C library's by these names. If the wrapper is the program's, they
// are the only calls that we see. If it lies between us and the C library, we have counted already.
#define HOOK_INNER_NAME(name, shape)                                                     \
    HOOK_ANY_VERSION(ENTRY void *, __libc_##name, (uintptr_t first, uintptr_t second)) { \
        if (NEXT_ENTRY(__libc_##name) != NEXT_ENTRY(name))                               \
            return NEXT(__libc_##name)(first, second);                                   \
        return COUNTED(name, shape, first, second);                                      \
    }

HOOK_INNER_NAME(malloc, SHAPE_SIZE_FIRST)
HOOK_INNER_NAME(free, SHAPE_FREE)
HOOK_INNER_NAME(calloc, SHAPE_PRODUCT)
HOOK_INNER_NAME(realloc, SHAPE_RESIZE)
HOOK_INNER_NAME(memalign, SHAPE_SIZE_SECOND)
HOOK_INNER_NAME(valloc, SHAPE_SIZE_FIRST)
HOOK_INNER_NAME(pvalloc, SHAPE_SIZE_FIRST)
