// What the shim tells the sampler. All of this may be called inside malloc and free, and from a
// signal handler that interrupted them. It never allocates or calls jemalloc, never waits for a
// lock that its own thread holds, and leaves errno alone.
#pragma once

#include "dump/base/settings.h"
#include "dump/base/units.h"
#include "sampler/heap/address_filter.h"
#include "sampler/os/arch.h"

// A thread looks at the rate at least once in this many bytes.
#define CHECKPOINT_BYTES MIB

// An allocation of fewer bytes than this only subtracts them. A new thread's is 0, and so is that
// of a thread at rate 1, so those cases need no branch of their own. alloc/entries.S uses it too.
__attribute__((visibility("hidden"))) extern _Thread_local uint64_t sampler_countdown;

// Call once. On false there is no memory for the profiler, and the calls below do nothing.
bool sampler_start(const struct settings *settings);

// False before the start, and in a child that was forked in a way that left the ledger unsafe.
bool sampler_is_running(void);

// Takes no more samples, for good.
void sampler_stop_sampling(void);

// For an allocation that has succeeded and is not below the countdown.
void sampler_consider(void *pointer, size_t size, const struct registers *caller);

// alloc/entries.S lets the countdown wrap for an instant. A signal handler that allocates just then
// leaves it wrapped, and that must not pass for a gap that never ends.
static inline bool sampler_passes_over(size_t size) {
    if (__builtin_expect(size >= sampler_countdown || sampler_countdown > CHECKPOINT_BYTES, 0))
        return false;
    sampler_countdown -= size;
    return true;
}

// Before a pointer that the filter may hold is freed. On false, the sampler has kept the pointer,
// and will pass it to free when it is safe to.
bool sampler_release(void *pointer);

// A resize goes between these two. `result` is NULL if it freed the memory.
struct ledger_sample *sampler_begin_resize(void *pointer);
void sampler_end_resize(struct ledger_sample *old, void *result, size_t size,
                        const struct registers *caller);
void sampler_cancel_resize(struct ledger_sample *old);

// Whether the thread was interrupted inside the sampler. It cannot begin a resize then.
bool sampler_is_busy(void);

// Whether a signal interrupted the thread anywhere in this library, jemalloc included, as far as
// its stack shows. It may then hold any of their locks.
bool sampler_is_interrupted(const struct registers *caller);

// Between these, what the thread allocates is the profiler's own and is not sampled. They nest.
void sampler_pause(void);
void sampler_resume(void);
bool sampler_is_paused(void);

uint64_t sampler_rate(void);
void sampler_set_rate(uint64_t rate);

// Between these the thread holds every lock, and the ledger stands still. On false it holds none:
// the sampler is not running, or is busy in this thread.
bool sampler_hold(void);
void sampler_let_go(void);

// Fork's three handlers.
void sampler_before_fork(void);
void sampler_after_fork_in_parent(void);
void sampler_after_fork_in_child(void);
