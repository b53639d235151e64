// A shim that only jumps to the jemalloc that heaptally links. No profiler that stands in front of
// jemalloc's own fast paths can cost less.
#include <stdlib.h>
#include <sys/mman.h>

#pragma GCC visibility push(hidden)
void *je_malloc(size_t size);
void *je_calloc(size_t count, size_t size);
void *je_realloc(void *pointer, size_t size);
void je_free(void *pointer);
void je_sdallocx(void *pointer, size_t size, int flags);
int je_posix_memalign(void **result, size_t alignment, size_t size);
void *je_aligned_alloc(size_t alignment, size_t size);
#pragma GCC visibility pop

#define ALSO_NAMED(function, name) __asm__(".globl " name "\n.set " name ", " #function)

void *malloc(size_t size) {
    return je_malloc(size);
}
ALSO_NAMED(malloc, "_Znwm");
ALSO_NAMED(malloc, "_Znam");

void free(void *pointer) {
    je_free(pointer);
}
ALSO_NAMED(free, "_ZdlPv");
ALSO_NAMED(free, "_ZdaPv");

// As plain jemalloc does. heaptally ignores the size, which may be wrong.
void delete_sized(void *pointer, size_t size) {
    if (pointer)
        je_sdallocx(pointer, size, 0);
}
ALSO_NAMED(delete_sized, "_ZdlPvm");

void *calloc(size_t count, size_t size) {
    return je_calloc(count, size);
}

void *realloc(void *pointer, size_t size) {
    return je_realloc(pointer, size);
}

int posix_memalign(void **result, size_t alignment, size_t size) {
    return je_posix_memalign(result, alignment, size);
}

void *aligned_alloc(size_t alignment, size_t size) {
    return je_aligned_alloc(alignment, size);
}
ALSO_NAMED(aligned_alloc, "memalign");

// The archive calls the kernel by these names.
void *mmap_keeping_errno(void *at, size_t size, int protection, int flags, int file, off_t offset) {
    return mmap(at, size, protection, flags, file, offset);
}

int munmap_keeping_errno(void *at, size_t size) {
    return munmap(at, size);
}

int madvise_keeping_errno(void *at, size_t size, int advice) {
    return madvise(at, size, advice);
}
