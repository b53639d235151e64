// Looks for a leak in how the live bytes moved through a series of dumps.
//
// There are two ways to grow. Most leaks keep each new object, and their births show that. A
// backlog or a set of buffers keeps no one object for long, and only the trend of its levels shows
// it. Either may also be the rising edge of a sawtooth, so growth must have outlasted any likely
// tooth.
#include "tools/analysis/leaks/timeline.h"
#include "tools/analysis/leaks/trend.h"

#include <math.h>

// Besides the whole rise, each half must be real by this many standard deviations. They are low
// because the test of the whole already holds the false alarms; these only refuse a single step.
#define EARLY_HALF_Z 1.5
#define LATE_HALF_Z 2.0
#define NOISE_Z 2.0 // a difference within this many is taken for noise

// Growth has levelled off if the late half has under this share of the early half's pace, or the
// last quarter surely has under that share of the whole's.
#define SLOWEST_LATE_HALF (1.0 / 2)
#define SLOWEST_LAST_QUARTER (1.0 / 3)

// A timer that keeps nearly in step with short batches catches each a little fuller than the last.
// That seldom lasts for this many dumps.
#define DUMPS_BEYOND_ALIASING 12
#define ALIASING_TURNOVERS 3 // without births: how often batches would have been replaced by then

#define MOST_HALVINGS 2 // a leak that began late is sought in the last half and the last quarter

static bool is_real(struct rise rise, double z) {
    return rise.bytes > z * rise.deviation;
}

static bool is_highest_at_end(const struct history *history, double deviation) {
    for (size_t i = 0; i < history->level_count; i++)
        if (history->levels[i].bytes > last_level(history)->bytes + NOISE_Z * deviation)
            return false;
    return true;
}

static bool levels_off(const struct history *history, size_t first) {
    size_t middle = halfway_from(history, first);
    struct rise late = rise_since(history, middle);
    struct rise latest = rise_since(history, halfway_from(history, middle));
    double expected_bytes = pace_of(rise_since(history, first)) * latest.span_ns;
    return pace_of(late) < SLOWEST_LATE_HALF * pace_of(rise_between(history, first, middle)) ||
           latest.bytes + NOISE_Z * latest.deviation < SLOWEST_LAST_QUARTER * expected_bytes ||
           !is_highest_at_end(history, late.deviation);
}

// Tells growth that stays from a swing of the load, or a batch caught at three heights.
static bool keeps_new_objects(const struct history *history, size_t first) {
    if (history->has_births)
        return births_fill_time_since(history, history->levels[first].at_ns);
    struct rise rise = rise_since(history, first);
    return history->has_allocated && history->level_count - first >= 3 &&
           fabs(rise.freed_bytes) < rise.bytes / 2;
}

static bool grows_by_keeping(const struct history *history, size_t first) {
    size_t middle = halfway_from(history, first);
    if (!is_real(rise_since(history, first), accusing_z(history)))
        return false;
    if (middle != first &&
        (!is_real(rise_between(history, first, middle), EARLY_HALF_Z) ||
         !is_real(rise_since(history, middle), LATE_HALF_Z) || levels_off(history, first)))
        return false;
    return keeps_new_objects(history, first);
}

static bool may_be_batches(const struct history *history, size_t first) {
    const struct level *last = last_level(history);
    if (history->level_count - first >= DUMPS_BEYOND_ALIASING)
        return false;
    if (!history->has_births)
        return rise_since(history, first).freed_bytes > ALIASING_TURNOVERS * last->bytes;
    // Batches that are shorter than the time between dumps leave nothing from one to the next.
    return born_between(history, START_UP_END * last->at_ns, last[-1].at_ns).bytes == 0;
}

// By Little's law, work in progress is the pace of allocation times the lifetime of an object. So
// memory that only follows the load rises no more than that pace does.
static bool follows_load(const struct history *history, size_t first, struct trend trend) {
    const struct level *from = &history->levels[first], *last = last_level(history);
    const struct level *middle = &history->levels[halfway_from(history, first)];
    if (!history->has_allocated)
        return false;
    double early_ns = middle->at_ns - from->at_ns, late_ns = last->at_ns - middle->at_ns;
    double early_load = (middle->allocated_objects - from->allocated_objects) / early_ns;
    double late_load = (last->allocated_objects - middle->allocated_objects) / late_ns;
    double early_bytes = trend.at_end - trend.per_ns * (late_ns + early_ns / 2);
    double late_bytes = trend.at_end - trend.per_ns * late_ns / 2;
    // The load explains half of the growth or more, on a logarithmic scale.
    return late_load > early_load * sqrt(late_bytes / fmax(early_bytes, 1));
}

static double bytes_since_start_up(const struct history *history) {
    const struct level *last = last_level(history);
    return last->bytes - born_between(history, -INFINITY, START_UP_END * last->at_ns).bytes;
}

// A table that is being loaded frees nothing, and a scratch buffer is seldom replaced. A trend in
// either rests on a step or two. Without totals, most of the steps must be rises.
static bool moves_all_the_time(const struct history *history, size_t first) {
    struct rise rise = rise_since(history, first);
    if (history->has_allocated)
        return rise.freed_bytes >= rise.bytes / 2 &&
               rise_since(history, halfway_from(history, first)).new_objects >= MANY_OBJECTS;
    size_t rises = 0;
    for (size_t i = first + 1; i < history->level_count; i++)
        rises += history->levels[i].bytes > history->levels[i - 1].bytes;
    return 2 * rises >= history->level_count - first;
}

static bool is_material(const struct history *history, double bytes_per_ns) {
    double grown_bytes = bytes_per_ns * last_level(history)->at_ns;
    return grown_bytes >=
           (history->has_births ? MATERIAL_SHARE : AGELESS_MARGIN) * bytes_since_start_up(history);
}

// The slope must stand out from the scatter of the levels. Neighbouring dumps may share samples,
// which makes the scatter too small, so the rise must also stand out from the sampling's noise.
static bool grows_by_trend(const struct history *history, size_t first, struct trend trend) {
    struct rise rise = rise_since(history, first);
    double z = accusing_z(history);
    return trend.per_ns > trend_margin(trend, z) && rise.bytes > z * rise.sampling_deviation &&
           is_material(history, trend.per_ns) && moves_all_the_time(history, first) &&
           !levels_off(history, first) && !follows_load(history, first, trend) &&
           !may_be_batches(history, first);
}

// For objects that are kept: twice their median age, since they lie evenly, but no more than the
// age of the oldest. Tables from start-up and work in flight are left out.
static double time_spent_keeping_ns(const struct history *history) {
    double life_ns = last_level(history)->at_ns, from_ns = START_UP_END * life_ns;
    double half = born_between(history, from_ns, IN_FLIGHT_START * life_ns).bytes / 2;
    double oldest_age_ns = 0;
    for (size_t i = 0; i < history->birth_count; i++) {
        const struct birth *birth = &history->births[i];
        if (birth->at_ns <= from_ns)
            continue;
        oldest_age_ns = fmax(oldest_age_ns, life_ns - birth->at_ns);
        if ((half -= birth->bytes) <= 0)
            return fmin(oldest_age_ns, 2 * (life_ns - birth->at_ns));
    }
    return 0;
}

bool tops_all_earlier_life(const struct history *history, size_t first) {
    const struct level *last = last_level(history);
    double ceiling = (history->levels[first].bytes + last->bytes) / 2;
    for (size_t i = 0; i < first; i++)
        if (history->levels[i].bytes > ceiling)
            return false;
    return first > 0 && history->levels[0].at_ns <= MIDDLE_START * last->at_ns;
}

static bool may_be_tooth(const struct history *history, size_t first, double bytes_per_ns) {
    const struct level *from = &history->levels[first], *last = last_level(history);
    struct rise rise = rise_since(history, first);
    // An earlier tooth would have been at least as high, and would have been freed.
    bool has_freed_a_tooth = last->allocated_bytes - last->bytes >= rise.bytes;
    if (!history->has_allocated || !has_freed_a_tooth || tops_all_earlier_life(history, first))
        return false;
    if (!history->has_births) // the age of the process is unknown, but a pause in its frees shows
        return first > 0 || (rise.freed_bytes < rise.bytes / 2 &&
                             from->allocated_bytes - from->bytes >= last->bytes);
    bool keeps = rise.freed_bytes < rise.bytes || keeps_new_objects(history, first);
    double rising_ns =
        keeps ? time_spent_keeping_ns(history) : bytes_since_start_up(history) / bytes_per_ns;
    return rising_ns < LONGEST_TOOTH * last->at_ns;
}

// A late part of the series must outpace the whole, and must not begin with a fall.
static bool stands_out(const struct history *history, size_t first) {
    struct rise rise = rise_since(history, first);
    return history->level_count - first >= TREND_DUMPS &&
           pace_of(rise) > pace_of(rise_since(history, 0)) &&
           history->levels[first].bytes + rise.deviation >= history->levels[first - 1].bytes;
}

bool find_growth(const struct history *history, struct finding *found) {
    bool is_found = false;
    size_t first = 0;
    for (int halvings = 0; halvings <= MOST_HALVINGS; halvings++) {
        struct rise rise = rise_since(history, first);
        struct trend trend = trend_since(history, first, level_bytes);
        if ((first == 0 || stands_out(history, first)) &&
            (grows_by_keeping(history, first) || grows_by_trend(history, first, trend))) {
            is_found = true;
            *found = (struct finding){PATTERN_GROWING, pace_of(rise), rise.span_ns};
            if (!may_be_tooth(history, first, pace_of(rise)))
                break;
            found->pattern = PATTERN_MAYBE_TOOTH;
        }
        first = halfway_from(history, first);
    }
    return is_found;
}
