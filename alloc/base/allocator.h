// The allocator beneath the entry points, which is all that differs between the two libraries.
// libheaptally.so has jemalloc (alloc/on_jemalloc.c). libheaptally-own.so, which is compiled with
// OWN_MALLOC, has whichever malloc the program would have had (alloc/own/).
#pragma once

#ifdef OWN_MALLOC
#define BENEATH(function) own_##function
#else
#define BENEATH(function) je_##function
#endif

#ifndef __ASSEMBLER__

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)
void *BENEATH(malloc)(size_t size);
void *BENEATH(aligned_alloc)(size_t alignment, size_t size);
#pragma GCC visibility pop

// These three may be called inside malloc. They neither allocate nor lock, and may change errno.
void allocator_init(void);
// Pass true once the program's malloc is known to be ours, or to forward to ours.
void allocator_redirect_libc(bool is_our_malloc);
// Tells the ledger's readers which allocator this is.
void allocator_publish(void);

// Has it register its fork handlers, if it has not yet. It allocates nothing.
void allocator_start(void);

// Whether a call of mmap, munmap or mremap is the allocator's, and so not the program's. Safe in a
// signal handler.
bool allocator_is_mapping(size_t size, uintptr_t caller);

// Takes the allocator's locks. False if it cannot tell.
struct jemalloc_counters;
bool allocator_ask_counters(struct jemalloc_counters *counters);

// Whether the library should not start by itself, since `heaptally attach` is loading it.
bool allocator_awaits_attach(void);

#endif
