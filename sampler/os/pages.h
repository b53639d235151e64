// Memory straight from the kernel. The calls are raw, because a program may define its own mmap,
// which allocates. Nothing here allocates or locks; all of it may change errno.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// No system has smaller pages, so what holds for one byte holds for all of such a span.
#define SMALLEST_PAGE 4096

// Returns NULL on failure.
void *pages_map_at(void *address, size_t size, int protection, int flags, int descriptor);
void *pages_map(size_t size);
void pages_unmap(void *address, size_t size);
bool pages_extend(void *address, size_t size, size_t new_size); // without moving them

// For a library that must be able to take back all that pages_map has given out.
struct pages_keeper {
    void *(*map)(size_t size);     // stands in for pages_map
    void (*forget)(void *address); // is told of each pages_unmap
};
void pages_keep_with(const struct pages_keeper *keeper);

bool pages_protect(void *address, size_t size, int protection);
bool pages_advise(void *address, size_t size, int advice);

// Whether a read would succeed. It has no effect and cannot fault.
bool pages_readable(uintptr_t address, size_t size);

// For memory that another thread may take away at any moment, even just after a probe: the kernel
// does the reading. The first needs an aligned address. A sandbox may refuse the second.
bool pages_word_is(uintptr_t address, uint32_t value);
bool pages_copy(void *to, uintptr_t address, size_t size);

// Makes the kernel find storage for a page, and returns false where a write would bring SIGBUS.
bool pages_commit(void *address);
