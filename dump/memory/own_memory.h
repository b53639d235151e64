// This process's memory as a source from which any address may be read. A thread's cache, say, can
// be unmapped at any moment, so the kernel does the copying, and reports a bad address as an error.
//
// These calls neither allocate, lock nor block, and may change errno.
#pragma once

#include "dump/base/memory_source.h"

struct own_memory {
    struct memory_source source;
    int files[2]; // /proc/self/mem and -1, or the ends of a pipe
};

// `memory` must not move until it is closed. If this fails, so does every read, and it may be
// closed.
bool own_memory_open(struct own_memory *memory);
void own_memory_close(struct own_memory *memory);
