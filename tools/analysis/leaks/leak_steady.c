// The equivalence tests, which alone can make a history steady. Each takes an upper bound on how
// much a leak could hold, and passes if that is under a margin. Few samples make the bound wide, so
// a lack of evidence fails them.
#include "tools/analysis/leaks/timeline.h"
#include "tools/analysis/leaks/trend.h"
#include "tools/analysis/stats/estimate.h"

#include <math.h>

// A row with no live sample has nothing for a margin to be a share of. It is steady if it surely
// keeps less than this share of what it allocates.
#define NEGLIGIBLE_KEPT_SHARE 0.001

// Growth has stopped if next to nothing was born after this point in the life. A leak that comes in
// two bursts or more has one after it.
#define STOPPED_BY 0.5

// Young objects are a cache's only if the site has freed this many times as much.
#define LEAST_REPLACEMENTS 2
// In a cache that evicts at random, under 1% of the entries outlive the mean by this factor.
#define OUTLIVING_FACTOR 5

// Between start-up and the cached end, the middle has 60% of a leak and 17% of a random cache.
#define TRICKLE_MIDDLE_SHARE 0.3
#define TRICKLE_SAMPLES 2.5 // three, allowing for weights that are not quite equal

// Levels say little about a process's life unless they span this share of it.
#define SHORTEST_LEVEL_SPAN 0.125
// The levels' margin is wider than STEADY_MARGIN, since the ages of the objects must agree too.
#define LEVEL_MARGIN 0.5

static double typical_weight(struct birth born) {
    return born.bytes > 0 ? born.noise / born.bytes : 0;
}

// The most that a leak may have left within a part of the life. A leak of a few large objects can
// miss that part by chance, so each that it missed counts as much as those that it has elsewhere.
static double most_born(const struct history *history, double end_ns, double from, double to) {
    struct birth born = born_between(history, from * end_ns, to < 1 ? to * end_ns : INFINITY);
    struct birth kept = born_between(history, START_UP_END * end_ns, IN_FLIGHT_START * end_ns);
    double step = fmax(history->rate_bytes, fmax(typical_weight(born), typical_weight(kept)));
    return born.bytes + poisson_margin(born.noise, step, Z_SURELY);
}

// Whether a leak that accounts for STEADY_MARGIN of the bytes would surely have left more there.
static bool lacks_leak_within(const struct history *history, double end_ns, double from,
                              double to) {
    return most_born(history, end_ns, from, to) <
           STEADY_MARGIN * (to - from) * last_level(history)->bytes;
}

static bool has_trickle(const struct timeline *life, double from, double to) {
    return timeline_samples(life, from, to) >= TRICKLE_SAMPLES &&
           timeline_occupied_slots(life, from, to) >= TRICKLE_SLOTS;
}

// Signs of a leak keep a row from being steady, even if that leak would be within the margin.
static bool has_some_old(const struct history *history, const struct timeline *life) {
    double middle = timeline_samples(life, MIDDLE_START, MIDDLE_END);
    double half_of_a_leaks = (MIDDLE_END - MIDDLE_START) / 2 * last_level(history)->bytes;
    return (middle >= TRICKLE_SAMPLES &&
            timeline_bytes(life, MIDDLE_START, MIDDLE_END) > half_of_a_leaks) ||
           (has_trickle(life, MIDDLE_START, MIDDLE_END) &&
            middle >= TRICKLE_MIDDLE_SHARE * timeline_samples(life, START_UP_END, CACHED_START));
}

// A leak that began late has only young objects too. A cache differs in that its totals account for
// their ages: by Little's law, the mean lifetime is what it holds over the pace at which it frees.
static bool is_explained_by_turnover(const struct history *history, double end_ns) {
    const struct level *last = last_level(history);
    double young = born_between(history, MIDDLE_START * end_ns, INFINITY).bytes;
    double freed = last->allocated_bytes - last->bytes;
    if (freed < LEAST_REPLACEMENTS * young)
        return false;
    double outlived = fmin(IN_FLIGHT_START, 1 - OUTLIVING_FACTOR * young / fmax(freed, 1));
    return born_between(history, MIDDLE_START * end_ns, outlived * end_ns).bytes <=
           STEADY_MARGIN * young;
}

static enum leak_pattern pattern_of_births(const struct history *history,
                                           const struct timeline *life) {
    double end_ns = life->span_ns, bytes = last_level(history)->bytes;
    bool has_stopped =
        lacks_leak_within(history, end_ns, STOPPED_BY, 1) && !has_trickle(life, STOPPED_BY, 1);
    // A buffer that doubles rests for up to half its life, so this comes before all else.
    if (has_outgrown_earlier_objects(history) && timeline_bytes(life, MIDDLE_START, 1) > bytes / 2)
        return bytes > TRICKLE_SAMPLES * history->rate_bytes ? PATTERN_MAYBE_BUFFER
                                                             : PATTERN_FEW_SAMPLES;
    if (!has_stopped && has_some_old(history, life))
        return PATTERN_SOME_OLD;
    if (history->misses_allocations)
        return PATTERN_UNSAMPLED;
    enum leak_pattern settled =
        timeline_bytes(life, 0, 1) < bytes / 2 ? PATTERN_INHERITED : PATTERN_STOPPED;
    if (has_stopped)
        return settled;
    if (!lacks_leak_within(history, end_ns, MIDDLE_START, MIDDLE_END))
        return PATTERN_FEW_SAMPLES;
    // A leak that began by the end of the middle would have most of its bytes before the cached
    // end.
    if (most_born(history, end_ns, MIDDLE_START, CACHED_START) >= bytes / 2 ||
        !is_explained_by_turnover(history, end_ns))
        return PATTERN_SLOW_TURNOVER;
    return timeline_bytes(life, MIDDLE_START, 1) < bytes / 2 ? settled : PATTERN_TURNOVER;
}

struct finding steadiness_by_births(const struct history *history, double end_ns) {
    struct timeline life = timeline_of(history, 0, end_ns);
    struct finding found = {pattern_of_births(history, &life), 0, end_ns};
    if (found.pattern == PATTERN_INHERITED)
        found.span_ns = last_level(history)->at_ns;
    if (finding_verdict(found) != VERDICT_STEADY)
        found.bytes_per_ns = timeline_bytes_per_ns(&life);
    return found;
}

struct finding finding_for_empty_row(const struct history *history) {
    double most_kept = poisson_margin(0, history->rate_bytes, Z_SURELY);
    if (history->is_ending)
        return (struct finding){.pattern = PATTERN_FREED_AT_EXIT};
    if (history->misses_allocations)
        return (struct finding){.pattern = PATTERN_UNSAMPLED};
    bool is_negligible = most_kept <= NEGLIGIBLE_KEPT_SHARE * last_level(history)->allocated_bytes;
    return (struct finding){.pattern = is_negligible ? PATTERN_NOTHING_LIVE : PATTERN_NONE_SAMPLED};
}

// The sum of bytes times age stays the same in a full cache. It grows in proportion to the time in
// a table, and with its square in a leak. Batches and churn hardly add to it, so they hide nothing.
bool sheds_old_objects(const struct history *history, size_t first) {
    const struct level *from = &history->levels[first], *last = last_level(history);
    return last->at_ns - from->at_ns >= SHORTEST_LEVEL_SPAN * last->at_ns &&
           last->bytes_times_age * from->at_ns < from->bytes_times_age * last->at_ns;
}

bool is_level_since(const struct history *history, size_t first) {
    const struct level *last = last_level(history);
    struct rise rise = rise_since(history, first);
    struct trend trend = trend_since(history, first, level_bytes);
    // Where the dumps are too few to show how the levels swing, the chance of what was in flight
    // stands in for that.
    bool has_trend = trend.dumps >= TREND_DUMPS;
    double deviation = has_trend ? rise.sampling_deviation : rise.deviation;
    double most_bytes = rise.bytes + fmax(Z_SURELY * deviation + history->rate_bytes,
                                          poisson_margin(0, history->rate_bytes, Z_SURELY));
    if (has_trend)
        most_bytes =
            fmax(most_bytes, (trend.per_ns + trend_margin(trend, Z_SURELY)) * rise.span_ns);
    if (history->misses_allocations || rise.bytes > Z_SURELY * deviation)
        return false;
    if (!history->has_births)
        return most_bytes < AGELESS_MARGIN * last->bytes;
    return sheds_old_objects(history, first) &&
           most_bytes < LEVEL_MARGIN * last->bytes * rise.span_ns / last->at_ns;
}
