#include "sampler/heap/countdown.h"

#include "sampler/sampler.h"

_Thread_local uint64_t sampler_countdown;

static _Thread_local struct {
    uint64_t armed_bytes; // what the countdown was last set to; 0 if a new gap must be drawn
    uint64_t rate;        // that the gap was drawn at
    uint64_t random;      // 0 until the thread has a stream of its own
    bool has_picked;      // when the countdown was last set
} self;

static uint64_t process_seed, stream_count;

void countdown_start(uint64_t seed) {
    process_seed = seed;
}

void countdown_reset(void) {
    self.armed_bytes = sampler_countdown = 0;
    self.has_picked = false;
}

bool countdown_stands_at_pick(void) {
    return self.has_picked && sampler_countdown == self.armed_bytes;
}

// A child that kept its parent's random numbers would pick the same allocations as its siblings.
void countdown_restart_in_child(uint64_t fork_number) {
    process_seed = random_mix(process_seed, fork_number);
    self.random = 0;
    countdown_reset();
}

uint64_t sampler_rate(void) {
    return sampler_is_sampling() ? ledger_current_rate(ledger) : 0;
}

// Widens the header's range of the rates that have been used.
static void note_rate(uint64_t rate) {
    if (rate == 0) {
        ledger_set_flag(LEDGER_WAS_UNSAMPLED);
        return;
    }
    uint64_t finest = SHARED(ledger->finest_rate), coarsest = SHARED(ledger->coarsest_rate);
    while ((!finest || rate < finest) &&
           !__atomic_compare_exchange_n(&ledger->finest_rate, &finest, rate, true, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED)) {
    }
    while (rate > coarsest &&
           !__atomic_compare_exchange_n(&ledger->coarsest_rate, &coarsest, rate, true,
                                        __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
    }
}

void sampler_set_rate(uint64_t rate) {
    SHARE(ledger->rate, rate);
    note_rate(rate);
    countdown_reset();
}

static uint64_t draw_gap(void) {
    uint64_t rate = sampler_rate();
    if (rate != self.rate || rate == 0)
        note_rate(rate);
    if (!self.random)
        self.random =
            random_mix(process_seed, __atomic_fetch_add(&stream_count, 1, __ATOMIC_RELAXED));
    self.rate = rate;
    return interval_draw(rate, &self.random);
}

// Exponential gaps have no memory, so the rest of one may be replaced by a new one at any moment,
// provided that the choice does not depend on whether the old gap would have hit. Redrawing for an
// allocation that reaches the checkpoint is such a choice, and so is unbiased.
bool countdown_pick(size_t size, struct weight *weight) {
    uint64_t gap = sampler_countdown, armed = self.armed_bytes;
    bool has_wrapped = gap > armed; // and so a signal handler's allocation went uncounted
    if (has_wrapped)
        ledger_set_flag(LEDGER_MISSED_NESTED);
    if (!armed || has_wrapped || size >= CHECKPOINT_BYTES - (armed - gap))
        gap = draw_gap();
    uint64_t picked_at_rate = size >= gap ? self.rate : 0;
    gap = picked_at_rate ? draw_gap() : gap - size;
    self.armed_bytes = sampler_countdown = gap < CHECKPOINT_BYTES ? gap : CHECKPOINT_BYTES;
    self.has_picked = picked_at_rate != 0;
    if (self.has_picked)
        interval_weigh(size, picked_at_rate, &self.random, weight);
    return self.has_picked;
}
