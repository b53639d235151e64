// Replaces the operators that the macros name, with ones that put a header before each object and
// say that they were called. So each form shows where it ends up, and a wrong one crashes.
#include "tests/hosts/host.h"

#include <new>

[[maybe_unused]] static constexpr size_t HEADER_BYTES = 64;

[[maybe_unused]] static void *with_header(const char *name, size_t bytes) {
    printf(" %s", name);
    void *block;
    if (posix_memalign(&block, HEADER_BYTES, bytes + HEADER_BYTES) != 0)
        throw std::bad_alloc();
    return static_cast<char *>(block) + HEADER_BYTES;
}

[[maybe_unused]] static void free_with_header(const char *name, void *object) {
    printf(" %s", name);
    if (object)
        free(static_cast<char *>(object) - HEADER_BYTES);
}

#ifndef __clang__
#pragma GCC diagnostic ignored "-Wsized-deallocation"
#endif

#ifdef PLAIN
void *operator new(size_t bytes) {
    return with_header("new", bytes);
}

void operator delete(void *object) noexcept {
    free_with_header("delete", object);
}
#endif

#ifdef ARRAY
void *operator new[](size_t bytes) {
    return with_header("new[]", bytes);
}

void operator delete[](void *object) noexcept {
    free_with_header("delete[]", object);
}
#endif

#ifdef ALIGNED
void *operator new(size_t bytes, std::align_val_t) {
    return with_header("aligned new", bytes);
}

void operator delete(void *object, std::align_val_t) noexcept {
    free_with_header("aligned delete", object);
}
#endif

// Only malloc and free, on which the standard library builds every operator.
#ifdef MALLOC
extern "C" {
void *__libc_malloc(size_t bytes);
void __libc_free(void *block);

static long block_count;

void *malloc(size_t bytes) noexcept {
    block_count += bytes == 16 << 20;
    return __libc_malloc(bytes);
}

void free(void *block) noexcept {
    __libc_free(block);
}

__attribute__((destructor)) static void report() {
    printf("%ld through malloc\n", block_count);
}
}
#endif
