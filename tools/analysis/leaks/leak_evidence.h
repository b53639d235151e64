// What the leak tests are given and what they find. Only the files of this folder include this.
//
// A history is a leak if one of the tests for growth passes, and steady if one of the equivalence
// tests does. If none passes it is unclear. docs/internals/leaks.md gives the basis of each test.
#pragma once

#include "tools/analysis/leaks/leaks.h"

// How often a test for growth may take noise for a leak. Its side conditions make that rarer still.
#define LEAK_FALSE_ALARMS 0.008

// The margin of the equivalence tests. Steady means that any leak is surely too slow to account for
// this share of what the row holds. It is about the least that can clear a cache of 200 samples
// which evicts at random, since that has a few old entries too.
#define STEADY_MARGIN (1.0 / 3)
// Without birth times the age of the process is unknown. The margin is then this share of the bytes
// over the dumps, which a leak exceeds unless the process is over ten times older than they span.
#define AGELESS_MARGIN 0.1
#define Z_SURELY 2.326 // "surely": a one-sided bound that fails 1 time in 100

// A sawtooth that has fallen once has been rising for less than this share of the process's life.
#define LONGEST_TOOTH 0.5
// Memory that turns over also drifts with the state of the program. To be called a leak, its pace
// must account for this share of what it holds.
#define MATERIAL_SHARE 0.5

// Enough allocations to show that a row is in use, and what their mean size is.
#define MANY_OBJECTS 8

// Times are nanoseconds since the process began or, where that is unknown, since its first dump.
// A forked child begins at the fork, so what it inherited was born before 0.

// A live sample, or a merged group of exact ones.
struct birth {
    double at_ns;
    double bytes;
    // The variance that it adds to a sum by coming or going, and the part of that which is due to
    // sampling. The rest is the chance of the program's own timing, which exact samples have too.
    double noise, sampling_noise;
    // The number of samples that the run's coarsest rate would have given in its place. Counting
    // these keeps a spell at a finer rate from looking like a burst.
    double count, count_squares;
};

// What one dump holds of a stack or a row.
struct level {
    double at_ns;
    double bytes, objects;
    double noise, sampling_noise;              // as in a birth
    double largest_bytes;                      // of one object
    double bytes_times_size, bytes_times_age;  // summed over the objects; the age is in ns
    double allocated_bytes, allocated_objects; // since the start
};

// All that is known of one stack or one row in one process.
struct history {
    const struct level *levels; // one for each dump, the oldest first
    size_t level_count;
    const struct birth *births; // of what is live in the last dump, the oldest first
    size_t birth_count;
    bool has_births, has_allocated;
    bool misses_allocations; // some time was spent at rate 0, or samples were dropped
    bool is_ending;          // the last dump was taken while the program ended
    double latest_birth_ns;  // in the whole process
    double rate_bytes;       // the coarsest; 0 if every allocation was recorded
    double false_alarms;     // this history's share of LEAK_FALSE_ALARMS
};

// leak_reasons.c has the verdict and the sentence of each.
enum leak_pattern {
    // Leaks.
    PATTERN_LIFELONG,
    PATTERN_LATE,
    PATTERN_GROWING,
    PATTERN_GROWING_BUFFER,
    PATTERN_GROWING_SIZES,
    // Unclear, with a cause for suspicion.
    PATTERN_SOME_OLD,
    PATTERN_RECENT,
    PATTERN_THEN_IDLE,
    PATTERN_MAYBE_BUFFER,
    PATTERN_GREW,
    PATTERN_MAYBE_TOOTH,
    PATTERN_MAYBE_REPLACING,
    // Unclear, for want of evidence.
    PATTERN_FEW_SAMPLES,
    PATTERN_SLOW_TURNOVER,
    PATTERN_NONE_SAMPLED,
    PATTERN_FREED_AT_EXIT,
    PATTERN_TOO_YOUNG,
    PATTERN_UNSAMPLED,
    PATTERN_NO_BIRTHS,
    PATTERN_MAY_BE_FILLING,
    PATTERN_NO_TREND,
    PATTERN_POOL,
    // Steady.
    PATTERN_STOPPED,
    PATTERN_INHERITED,
    PATTERN_TURNOVER,
    PATTERN_LEVEL,
    PATTERN_NOTHING_LIVE,
};

struct finding {
    enum leak_pattern pattern;
    double bytes_per_ns;
    double span_ns; // the stretch of time that the pattern's sentence speaks of
};

static inline const struct level *last_level(const struct history *history) {
    return &history->levels[history->level_count - 1];
}

// leak_births.c: what the last dump shows by itself.
struct finding finding_from_births(const struct history *history);
// Whether what is live was born all through the time since `from_ns`, and not in a burst or two.
bool births_fill_time_since(const struct history *history, double from_ns);

// leak_series.c: what the dumps together add to that, or take from it.
struct finding finding_from_series(const struct history *history, struct finding from_births);

// leak_growth.c: whether the levels grow as a leak's do. If they do, but a sawtooth could look the
// same, the finding is PATTERN_MAYBE_TOOTH.
bool find_growth(const struct history *history, struct finding *found);
// Whether the dumps show what came before a rise that began at `first`, and it was far lower.
bool tops_all_earlier_life(const struct history *history, size_t first);

// leak_buffers.c: memory that grows by realloc, and so has no old births.
bool has_outgrown_earlier_objects(const struct history *history);
bool find_growing_buffers(const struct history *history, struct finding *found);

// leak_steady.c: the equivalence tests. The first is for a history whose births show no leak, in a
// process that was at work until `end_ns`. It says whether that is steady, or why it is unclear.
struct finding steadiness_by_births(const struct history *history, double end_ns);
struct finding finding_for_empty_row(const struct history *history);
// Whether the oldest objects are freed in their turn, from the dump `first` on.
bool sheds_old_objects(const struct history *history, size_t first);
bool is_level_since(const struct history *history, size_t first);

// leak_reasons.c
enum leak_verdict finding_verdict(struct finding finding);
bool finding_is_suspicious(struct finding finding);
// Writes a sentence without its full stop.
void finding_reason(struct finding finding, char *text, size_t size);
