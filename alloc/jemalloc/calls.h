// jemalloc's entry points, under the names that renames.txt gives them in its archive.
#pragma once

#include <stddef.h>

// In a name for mallctl, the arena number that stands for all of them.
#define JEMALLOC_ALL_ARENAS "4096"

#pragma GCC visibility push(hidden)
void *je_malloc(size_t size);
void *je_calloc(size_t count, size_t size);
void *je_realloc(void *pointer, size_t size);
void je_free(void *pointer);
int je_posix_memalign(void **result, size_t alignment, size_t size);
void *je_aligned_alloc(size_t alignment, size_t size);
void *je_mallocx(size_t size, int flags);
void *je_rallocx(void *pointer, size_t size, int flags);
size_t je_xallocx(void *pointer, size_t size, size_t extra, int flags);
void je_dallocx(void *pointer, int flags);
void je_sdallocx(void *pointer, size_t size, int flags);
int je_mallctl(const char *name, void *old, size_t *old_size, void *value, size_t value_size);
int je_mallctlnametomib(const char *name, size_t *mib, size_t *length);
int je_mallctlbymib(const size_t *mib, size_t length, void *old, size_t *old_size, void *value,
                    size_t value_size);
#pragma GCC visibility pop

// These need no wrapper, and are exported as they are.
size_t nallocx(size_t size, int flags);
size_t sallocx(const void *pointer, int flags);
