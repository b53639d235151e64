// This process's memory as a source from which any address may be read. A thread's cache, say, can
// be unmapped at any moment. The bytes pass through a pipe, so the kernel reports a bad address as
// an error; unlike /proc/self/mem, that works with no /proc and after a change of user.
//
// These calls neither allocate, lock nor block, and may change errno.
#pragma once

#include "dump/memory/memory_source.h"

struct own_memory {
    struct memory_source source;
    int pipe_ends[2];
};

// `memory` must not move until it is closed.
bool own_memory_open(struct own_memory *memory);
void own_memory_close(struct own_memory *memory);
