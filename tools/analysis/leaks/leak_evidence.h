// What the leak tests are given and what they find. Only tools/analysis/leak*.c include this.
#pragma once

#include "tools/analysis/leaks/leaks.h"

// How often one test may take noise for a leak. Its side conditions make that rarer still.
#define LEAK_FALSE_ALARMS 0.008

// Times are nanoseconds since the process began or, where that is unknown, since its first dump.
// A forked child begins at the fork, so what it inherited was born before 0.

// A live sample, or a merged group of exact ones.
struct birth {
    double at_ns;
    double bytes;
    double noise; // the variance that it adds to a difference by coming or going
    // The number of samples that the run's coarsest rate would have given in its place. Counting
    // these keeps a spell at a finer rate from looking like a burst.
    double count, count_squares;
};

// What one dump holds of a stack or a row.
struct level {
    double at_ns;
    double bytes, objects, noise;
    double largest_bytes;                      // of one object
    double allocated_bytes, allocated_objects; // since the start
};

// All that is known of one stack or one row in one process.
struct history {
    const struct level *levels; // one for each dump, the oldest first
    size_t level_count;
    const struct birth *births; // of what is live in the last dump, the oldest first
    size_t birth_count;
    bool has_births, has_allocated;
    bool was_unsampled;     // some time was spent at rate 0
    double latest_birth_ns; // in the whole process
    double rate_bytes;      // the coarsest; 0 if every allocation was recorded
    double false_alarms;    // this history's share of LEAK_FALSE_ALARMS
};

enum leak_pattern {
    // Leaks.
    PATTERN_LIFELONG,
    PATTERN_LATE,
    PATTERN_GROWING,
    PATTERN_GROWING_BUFFER,
    // Unclear, with a cause for suspicion.
    PATTERN_SOME_OLD,
    PATTERN_RECENT,
    PATTERN_THEN_IDLE,
    PATTERN_MAYBE_BUFFER,
    PATTERN_GREW,
    // Unclear, for want of evidence.
    PATTERN_FEW_SAMPLES,
    PATTERN_TOO_YOUNG,
    PATTERN_UNSAMPLED,
    PATTERN_NO_BIRTHS,
    PATTERN_NO_TREND,
    // Steady.
    PATTERN_START_UP,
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
// Sums what is live in the last dump and was born by `at_ns`.
struct birth survivors(const struct history *history, double at_ns);
// Whether what is live was born all through the time since `from_ns`, and not in a burst or two.
bool births_fill_time_since(const struct history *history, double from_ns);

// leak_series.c: what the dumps together add to that, or take from it.
struct finding finding_from_series(const struct history *history, struct finding from_births);

// leak_reasons.c
enum leak_verdict finding_verdict(struct finding finding);
bool finding_is_suspicious(struct finding finding);
// Writes a sentence without its full stop.
void finding_reason(struct finding finding, char *text, size_t size);
