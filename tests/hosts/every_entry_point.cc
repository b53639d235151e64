// Each function by_NAME allocates 300 objects of 1,024 bytes through one entry point. Another
// thread then frees 200 of them, through the matching one.
#include "tests/hosts/host.h"

#include <jemalloc/jemalloc.h>
#include <malloc.h>
#include <new>
#include <thread>

constexpr size_t SIZE = 1024, MADE = 300, FREED = 200;
constexpr std::align_val_t ALIGNED{256};

// The link has no jemalloc in it; the preloaded library supplies these.
#pragma weak mallocx
#pragma weak rallocx
#pragma weak xallocx
#pragma weak dallocx
#pragma weak sdallocx

__attribute__((always_inline)) static inline void *aligned_by_posix() {
    void *p = nullptr;
    CHECK(posix_memalign(&p, 64, SIZE) == 0);
    return p;
}

NAMED static void *seed() {
    return keep(malloc(SIZE - 8));
}

// clang-format off
#define ENTRY_POINTS(EACH) \
    EACH(malloc, malloc(SIZE), free(p)) \
    EACH(calloc, calloc(SIZE / 8, 8), free(p)) \
    EACH(realloc_null, realloc(keep(nullptr), SIZE), CHECK(!realloc(p, (size_t)keep(nullptr)))) \
    EACH(realloc, realloc(seed(), SIZE), free(p)) \
    EACH(reallocarray, reallocarray(seed(), SIZE / 8, 8), free(p)) \
    EACH(posix_memalign, aligned_by_posix(), free(p)) \
    EACH(aligned_alloc, aligned_alloc(64, SIZE), free(p)) \
    EACH(memalign, memalign(64, SIZE), free(p)) \
    EACH(valloc, valloc(SIZE), free(p)) \
    EACH(pvalloc, pvalloc(SIZE), free(p)) \
    EACH(mallocx, mallocx(SIZE, MALLOCX_ZERO), dallocx(p, 0)) \
    EACH(rallocx, rallocx(seed(), SIZE, 0), sdallocx(p, SIZE, 0)) \
    EACH(xallocx, (p = seed(), CHECK(xallocx(p, SIZE, 0, 0) == SIZE), p), free(p)) \
    EACH(new, operator new(SIZE), operator delete(p)) \
    EACH(new_array, operator new[](SIZE), operator delete[](p)) \
    EACH(new_sized, operator new(SIZE), operator delete(p, SIZE)) \
    EACH(new_array_sized, operator new[](SIZE), operator delete[](p, SIZE)) \
    EACH(new_nothrow, operator new(SIZE, std::nothrow), operator delete(p, std::nothrow)) \
    EACH(new_array_nothrow, operator new[](SIZE, std::nothrow), operator delete[](p, std::nothrow)) \
    EACH(new_aligned, operator new(SIZE, ALIGNED), operator delete(p, ALIGNED)) \
    EACH(new_array_aligned, operator new[](SIZE, ALIGNED), operator delete[](p, ALIGNED)) \
    EACH(new_aligned_sized, operator new(SIZE, ALIGNED), operator delete(p, SIZE, ALIGNED)) \
    EACH(new_array_aligned_sized, operator new[](SIZE, ALIGNED), operator delete[](p, SIZE, ALIGNED)) \
    EACH(new_aligned_nothrow, operator new(SIZE, ALIGNED, std::nothrow), \
         operator delete(p, ALIGNED, std::nothrow)) \
    EACH(new_array_aligned_nothrow, operator new[](SIZE, ALIGNED, std::nothrow), \
         operator delete[](p, ALIGNED, std::nothrow))
// clang-format on

// NOLINTBEGIN(bugprone-macro-parentheses, clang-analyzer-*): the arguments are statements
#define DEFINE(name, allocate, release)       \
    extern "C" NAMED void *by_##name() {      \
        void *p = nullptr;                    \
        return keep((p = keep(allocate), p)); \
    }                                         \
    static void release_##name(void *p) {     \
        release;                              \
    }
ENTRY_POINTS(DEFINE)
// NOLINTEND(bugprone-macro-parentheses, clang-analyzer-*)

static void exercise(const char *name, void *(*allocate)(), void (*release)(void *)) {
    static void *objects[MADE];
    for (void *&object : objects)
        CHECK((object = allocate()));
    std::thread([release] {
        for (size_t i = 0; i < FREED; i++)
            release(objects[i]);
    }).join();
    puts(name);
}

int main() {
#define EXERCISE(name, allocate, release) exercise("by_" #name, by_##name, release_##name);
    ENTRY_POINTS(EXERCISE)
    CHECK(malloc_usable_size(keep(pvalloc(SIZE))) % 4096 == 0);
    operator delete(keep(nullptr), SIZE);
    operator delete(keep(nullptr), SIZE, ALIGNED);
}
