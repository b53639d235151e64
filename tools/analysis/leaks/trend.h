// How a history's levels move from dump to dump, and how sure that is. Dumps go by their index.
#pragma once

#include "tools/analysis/leaks/leak_evidence.h"

// The change between two dumps. What lives in both cancels, so the noise comes only from what came
// or went.
struct rise {
    double bytes, span_ns;
    double freed_bytes; // meanwhile; 0 without totals, and negative if they are not one run's
    double new_objects; // allocated meanwhile; 0 without totals
    double deviation;   // by sampling and by the chance of what was in flight
    double sampling_deviation; // by sampling alone
};

struct rise rise_between(const struct history *history, size_t first, size_t second);
// The same, up to the last dump.
struct rise rise_since(const struct history *history, size_t first);

static inline double pace_of(struct rise rise) {
    return rise.bytes / rise.span_ns;
}

// A least-squares line through some figure of the dumps. Its error is taken from their scatter
// about the line, so it allows for whatever makes the figure swing: load, batches or sampling.
struct trend {
    double per_ns, error_per_ns;
    double at_end; // the line's value at the last dump
    size_t dumps;
};

// With fewer dumps than this, the scatter says too little about the error.
#define TREND_DUMPS 4

typedef double level_figure(const struct level *level);
double level_bytes(const struct level *level);

// It needs two dumps from `first` on.
struct trend trend_since(const struct history *history, size_t first, level_figure *figure);
// How far the slope may be off, as rarely as a normal error exceeds `z` standard deviations.
// INFINITY with too few dumps.
double trend_margin(struct trend trend, double z);

// The standard deviations that a rise must exceed to accuse this history.
double accusing_z(const struct history *history);

// The dump nearest to halfway in time from `first` to the last; `first` if none lies between.
size_t halfway_from(const struct history *history, size_t first);
// The dump before the last that is nearest to this share of the process's life.
size_t dump_nearest(const struct history *history, double share);
