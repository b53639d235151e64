#include "tools/analysis/leaks/trend.h"

#include "tools/analysis/leaks/timeline.h"

#include <math.h>

static double variance_of_change(double before, double after, double shared) {
    return before + after - 2 * fmin(shared, fmin(before, after));
}

struct rise rise_between(const struct history *history, size_t first, size_t second) {
    const struct level *from = &history->levels[first], *to = &history->levels[second];
    struct rise rise = {.bytes = to->bytes - from->bytes, .span_ns = to->at_ns - from->at_ns};
    if (history->has_allocated) {
        rise.freed_bytes = to->allocated_bytes - from->allocated_bytes - rise.bytes;
        rise.new_objects = to->allocated_objects - from->allocated_objects;
    }
    // What was born by the first of the two and is still live at the end is in both.
    struct birth shared = born_between(history, -INFINITY, from->at_ns);
    // Other tools' samples cannot be paired, but their totals bound the share that came or went.
    double moved = 1;
    if (!history->has_births && history->has_allocated && from->bytes > 0 && rise.freed_bytes >= 0)
        moved = fmin(1, fabs(rise.bytes + 2 * rise.freed_bytes) / (from->bytes + to->bytes));
    rise.deviation = sqrt(moved * variance_of_change(from->noise, to->noise, shared.noise));
    rise.sampling_deviation =
        sqrt(moved *
             variance_of_change(from->sampling_noise, to->sampling_noise, shared.sampling_noise));
    return rise;
}

struct rise rise_since(const struct history *history, size_t first) {
    return rise_between(history, first, history->level_count - 1);
}

double level_bytes(const struct level *level) {
    return level->bytes;
}

struct trend trend_since(const struct history *history, size_t first, level_figure *figure) {
    const struct level *begin = &history->levels[first], *last = last_level(history);
    struct trend trend = {.dumps = history->level_count - first};
    double count = (double)trend.dumps, mean_ns = 0, mean = 0;
    for (const struct level *level = begin; level <= last; level++) {
        mean_ns += level->at_ns / count;
        mean += figure(level) / count;
    }
    double time_squares = 0, products = 0, squares = 0;
    for (const struct level *level = begin; level <= last; level++) {
        double time = level->at_ns - mean_ns, value = figure(level) - mean;
        time_squares += time * time;
        products += time * value;
        squares += value * value;
    }
    trend.per_ns = products / time_squares;
    trend.at_end = mean + trend.per_ns * (last->at_ns - mean_ns);
    double scatter = fmax(0, squares - trend.per_ns * products) / fmax(1, count - 2);
    trend.error_per_ns = sqrt(scatter / time_squares);
    return trend;
}

// The factor is Wallace's upper bound on the quantile of Student's t.
double trend_margin(struct trend trend, double z) {
    if (trend.dumps < TREND_DUMPS)
        return INFINITY;
    double freedom = (double)trend.dumps - 2;
    return trend.error_per_ns * sqrt(freedom * expm1(z * z / (freedom - 0.5)));
}

// A normal tail beyond z is under exp(-z^2 / 2). This is 3.1 for a row of one stack.
double accusing_z(const struct history *history) {
    return sqrt(-2 * log(history->false_alarms));
}

// Of the dumps from `first` up to the one before the last.
static size_t nearest_from(const struct history *history, size_t first, double target_ns) {
    const struct level *levels = history->levels;
    size_t best = first;
    for (size_t i = first + 1; i + 1 < history->level_count; i++)
        if (fabs(levels[i].at_ns - target_ns) < fabs(levels[best].at_ns - target_ns))
            best = i;
    return best;
}

size_t halfway_from(const struct history *history, size_t first) {
    if (first + 2 >= history->level_count)
        return first;
    return nearest_from(history, first + 1,
                        (history->levels[first].at_ns + last_level(history)->at_ns) / 2);
}

size_t dump_nearest(const struct history *history, double share) {
    return nearest_from(history, 0, share * last_level(history)->at_ns);
}
