#include "alloc/jemalloc_handle.h"

#include "alloc/jemalloc_proof.h" // written by jemalloc_probe.c

// It is not const, so that it lies in a page which core dumps include.
struct jemalloc_handle jemalloc_handle = JEMALLOC_HANDLE(JEMALLOC_LAYOUT, JEMALLOC_PROOF);
