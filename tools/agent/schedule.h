// Time and chance, for schedules and back-off.
#pragma once

#include "dump/base/clock.h"

#include <limits.h>
#include <sys/random.h>

#define SHORTEST_INTERVAL_NS (10 * NS_PER_MS)
#define LONGEST_INTERVAL_NS (24 * 3600 * NS_PER_SECOND)

static inline bool is_allowed_interval(uint64_t ns) {
    return ns >= SHORTEST_INTERVAL_NS && ns <= LONGEST_INTERVAL_NS;
}

// "The steady clock" of these folders: it is not moved when the time of day is set.
static inline uint64_t steady_ns(void) {
    return clock_ns(CLOCK_MONOTONIC);
}

static inline uint64_t earlier_of(uint64_t a_ns, uint64_t b_ns) {
    return a_ns < b_ns ? a_ns : b_ns;
}

// A timeout for poll that ends no sooner than a moment on the steady clock.
static inline int ms_until(uint64_t deadline_ns) {
    uint64_t now_ns = steady_ns();
    if (deadline_ns <= now_ns)
        return 0;
    return (int)earlier_of((deadline_ns - now_ns) / NS_PER_MS + 1, INT_MAX);
}

static inline uint64_t random_word(void) {
    uint64_t word;
    return getrandom(&word, sizeof word, 0) == sizeof word ? word : clock_ns(CLOCK_REALTIME);
}

static inline uint64_t random_between(uint64_t low, uint64_t high) {
    return low + random_word() % (high - low + 1);
}
