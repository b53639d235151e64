// What malloc, free and realloc tell the sampler. All of this may be called inside them, and from a
// signal handler that interrupted them. It never allocates or calls jemalloc, never waits for a
// lock that its own thread holds, and leaves errno alone.
#pragma once

#include "sampler/heap/address_filter.h"
#include "sampler/heap/countdown.h"
#include "sampler/os/arch.h"
#include "sampler/sampler.h"

extern const struct sampler_client HEAP_CLIENT;

// The function is called inside malloc, with no lock of ours held, after each allocation that was
// not passed over. So it runs at least once for each MiB that a thread allocates.
void sampler_call_after_slow_path(void (*function)(void));

// For an allocation that has succeeded and was not passed over.
void sampler_consider(void *pointer, size_t size, const struct registers *caller);

// Before a pointer that the filter may hold is freed. On false, the sampler has kept the pointer,
// and will pass it to free when it is safe to.
bool sampler_release(void *pointer);

// A resize goes between the first of these and one of the others. `result` is NULL if it freed the
// memory. A thread that is inside the sampler cannot begin one.
struct ledger_sample *sampler_begin_resize(void *pointer);
void sampler_end_resize(struct ledger_sample *old, void *result, size_t size,
                        const struct registers *caller);
void sampler_cancel_resize(struct ledger_sample *old);
