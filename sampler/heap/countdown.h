// Picks allocations, by counting down each thread's bytes to the end of a random gap.
// sampler/heap/interval.h has the statistics. Nothing here allocates, locks or touches errno.
#pragma once

#include "dump/base/units.h"
#include "sampler/heap/interval.h"

// A gap is counted down in stretches of at most this, so that a thread soon sees a new rate.
#define CHECKPOINT_BYTES MIB

// An allocation of fewer bytes than this only subtracts them. A new thread's is 0, and so is that
// of a thread at rate 1, so those cases need no branch of their own. alloc/entries.S uses it too.
__attribute__((visibility("hidden"))) extern _Thread_local uint64_t sampler_countdown;

// Counts an allocation down, unless it needs countdown_pick.
//
// alloc/entries.S subtracts first and adds back after, so the countdown wraps for an instant. A
// signal handler that allocates just then leaves it wrapped, which must not pass for a huge gap.
static inline bool sampler_passes_over(size_t size) {
    if (__builtin_expect(size >= sampler_countdown || sampler_countdown > CHECKPOINT_BYTES, 0))
        return false;
    sampler_countdown -= size;
    return true;
}

// Each thread's random numbers are derived from this seed.
void countdown_start(uint64_t seed);
void countdown_restart_in_child(uint64_t fork_number);

// Decides on an allocation that was not passed over, and sets the countdown again. If it is picked,
// this returns true and what it stands for.
bool countdown_pick(size_t size, struct weight *weight);

// Whether the thread's latest allocation was picked. Any later one has moved the countdown, unless
// it was of 0 bytes and was passed over.
bool countdown_stands_at_pick(void);

// Makes the thread's next allocation draw a new gap.
void countdown_reset(void);

// The mean gap in bytes, or 0 when nothing is picked.
uint64_t sampler_rate(void);
void sampler_set_rate(uint64_t rate);
