// What mmap, mremap and munmap tell the sampler, once the system call has succeeded. All of this is
// safe in a signal handler. It never allocates or calls jemalloc, never waits for a lock that its
// own thread holds, and leaves errno alone.
#pragma once

#include "sampler/os/arch.h"
#include "sampler/sampler.h"

extern const struct sampler_client MAPPINGS_CLIENT;

void sampler_note_map(void *start, size_t size, const struct registers *caller);
// Python's pools are shared by all of its code, so they are not charged to whoever opens one.
void sampler_note_python_pools(void *start, size_t size, const struct registers *caller);

// Call the first before the system call, and give its result to the second.
uint64_t sampler_before_unmap(void);
void sampler_note_unmap(void *start, size_t size, uint64_t before);
