// Weighs what a series of dumps shows against what the births of its last dump show.
#include "tools/analysis/leaks/trend.h"

// A hint of growth keeps a row from being steady. Noise gives one about 1 time in 20.
#define HINT_Z 1.645

// Caches fill early, so the present state of a row is judged from these points in the life on.
static const double RECENT_STARTS[] = {0.5, 0.75};

// Whether it seems to grow at a pace that is beyond the margin of `steady`.
static bool has_hint_of_growth(const struct history *history, size_t first) {
    const struct level *last = last_level(history);
    struct rise rise = rise_since(history, first);
    struct trend trend = trend_since(history, first, level_bytes);
    bool is_material = trend.per_ns * last->at_ns >= STEADY_MARGIN * last->bytes;
    return rise.bytes > accusing_z(history) * rise.deviation ||
           (is_material && (rise.bytes > HINT_Z * rise.deviation ||
                            (rise.bytes > 0 && trend.per_ns > trend_margin(trend, HINT_Z))));
}

// Whether new objects took the place of old ones, as in a full cache of long-lived entries.
static bool only_replaces(const struct history *history, size_t first, double bytes_per_ns) {
    struct rise rise = rise_since(history, first);
    return sheds_old_objects(history, first) &&
           rise.bytes < STEADY_MARGIN * bytes_per_ns * rise.span_ns;
}

static bool find_level(const struct history *history, struct finding *found) {
    for (size_t i = 0; i < COUNT_OF(RECENT_STARTS); i++) {
        // With no births, the margin is a share of the bytes, so no shorter stretch may be tried.
        size_t first = history->has_births ? dump_nearest(history, RECENT_STARTS[i]) : 0;
        if (is_level_since(history, first)) {
            *found = (struct finding){PATTERN_LEVEL, 0, rise_since(history, first).span_ns};
            return true;
        }
    }
    return false;
}

struct finding finding_from_series(const struct history *history, struct finding from_births) {
    if (history->level_count < 2)
        return from_births;
    struct finding growth = {0}, buffers = {0}, level;
    bool has_grown = find_growth(history, &growth);
    if (has_grown && finding_verdict(growth) == VERDICT_LEAK)
        return growth;
    bool has_buffers = find_growing_buffers(history, &buffers);
    if (has_buffers && finding_verdict(buffers) == VERDICT_LEAK)
        return buffers;

    size_t recent = dump_nearest(history, RECENT_STARTS[0]);
    struct rise rise = rise_since(history, recent), whole = rise_since(history, 0);
    if (finding_verdict(from_births) == VERDICT_LEAK) {
        if (find_level(history, &level))
            return level;
        if (only_replaces(history, recent, from_births.bytes_per_ns))
            return (struct finding){PATTERN_NO_TREND, pace_of(rise), rise.span_ns};
        return from_births;
    }
    if (has_grown || has_buffers)
        return has_grown ? growth : buffers;
    // A rise since an early dump may be a table's start-up, if its births show that it has stopped.
    bool is_settled = finding_verdict(from_births) == VERDICT_STEADY &&
                      from_births.pattern != PATTERN_TURNOVER &&
                      history->levels[recent].at_ns < RECENT_STARTS[0] * last_level(history)->at_ns;
    if (!is_settled && has_hint_of_growth(history, recent))
        return (struct finding){PATTERN_GREW, pace_of(rise), rise.span_ns};
    if (finding_verdict(from_births) == VERDICT_STEADY)
        return from_births;
    if (find_level(history, &level))
        return level;
    if (from_births.pattern == PATTERN_NO_BIRTHS)
        return (struct finding){PATTERN_NO_TREND, pace_of(whole), whole.span_ns};
    return (struct finding){from_births.pattern, pace_of(whole), from_births.span_ns};
}
