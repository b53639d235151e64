#include "alloc/jemalloc/handle.h"

#include "alloc/jemalloc/proof.h" // written by probe.c

// It is not const, so that it lies in a page which core dumps include.
struct jemalloc_handle jemalloc_handle = JEMALLOC_HANDLE(JEMALLOC_LAYOUT);
