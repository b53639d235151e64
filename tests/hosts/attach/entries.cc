// For each line that it reads, allocates through every function that its allocator has. Each by_*
// function allocates COUNT objects of SIZE bytes, and half of them are freed.
#include "tests/hosts/hazard.h"

#include <initializer_list>
#include <malloc.h>
#include <new>

#define WEAK __attribute__((weak))

enum { COUNT = 4000, SIZE = 4096 };

extern "C" {
WEAK void *mallocx(size_t size, int flags);
WEAK void *rallocx(void *pointer, size_t size, int flags);
WEAK void sdallocx(void *pointer, size_t size, int flags);
WEAK void *tc_malloc(size_t size);
WEAK void tc_free(void *pointer);
WEAK void *mi_zalloc(size_t size);
WEAK void mi_free(void *pointer);

// As in a table that was given its destructor long ago.
static void (*volatile saved_free)(void *) = free;
static char text[SIZE];

#define WAY(name, allocation, release)       \
    NAMED void by_##name(void) {             \
        for (int i = 0; i < COUNT; i++) {    \
            void *object = keep(allocation); \
            CHECK(object);                   \
            if (i % 2)                       \
                (release);                   \
        }                                    \
    }

static inline __attribute__((always_inline)) void *aligned_by_posix(void) {
    void *object;
    return posix_memalign(&object, 64, SIZE) == 0 ? object : nullptr;
}

WAY(malloc, malloc(SIZE), saved_free(object))
WAY(calloc, calloc(SIZE / 8, 8), free(object))
WAY(realloc, realloc(keep(nullptr), SIZE), free(object))
WAY(growing, realloc(keep(malloc(1)), SIZE), free(object))
WAY(reallocarray, reallocarray(keep(nullptr), SIZE / 8, 8), free(object))
WAY(posix_memalign, aligned_by_posix(), free(object))
WAY(aligned_alloc, aligned_alloc(16, SIZE), free(object))
WAY(memalign, memalign(256, SIZE), free(object))
WAY(valloc, valloc(SIZE), free(object))
WAY(strdup, strdup(text), free(object))
WAY(new, operator new(SIZE), operator delete(object, SIZE))
WAY(new_array, operator new[](SIZE), operator delete[](object))
WAY(new_nothrow, operator new(SIZE, std::nothrow), operator delete(object))
WAY(new_aligned, operator new(SIZE, std::align_val_t(64)),
                 operator delete(object, std::align_val_t(64)))
WAY(mallocx, rallocx(mallocx(1, 0), SIZE, 0), sdallocx(object, SIZE, 0))
WAY(tc_malloc, tc_malloc(SIZE), tc_free(object))
WAY(mi_zalloc, mi_zalloc(SIZE), mi_free(object))
}

static void fail_to_allocate(void) {
    volatile size_t too_much = SIZE_MAX / 4;
    try {
        keep(operator new(too_much));
        CHECK(false);
    } catch (const std::bad_alloc &) {
        errno = 0;
        CHECK(!keep(malloc(too_much)));
    }
}

int main(void) {
    memset(text, 'x', SIZE - 1);
    puts("ready");
    fflush(stdout);
    for (char line[16]; fgets(line, sizeof line, stdin);) {
        if (!mi_zalloc) // which aborts, where it is built as C
            fail_to_allocate();
        for (auto way : {by_malloc, by_calloc, by_realloc, by_growing, by_reallocarray,
                         by_posix_memalign, by_aligned_alloc, by_memalign, by_valloc, by_strdup,
                         by_new, by_new_array, by_new_nothrow, by_new_aligned})
            way();
        if (mallocx)
            by_mallocx();
        if (tc_malloc)
            by_tc_malloc();
        if (mi_zalloc)
            by_mi_zalloc();
        printf("%s\n", mallocx     ? "mallocx"
                       : tc_malloc ? "tc_malloc"
                       : mi_zalloc ? "mi_zalloc"
                                   : "");
        fflush(stdout);
    }
}
