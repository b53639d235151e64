// Judges a series of dumps of one process by how the live bytes moved.
//
// What lives in two dumps cancels, so a difference's noise comes only from what came or went. Each
// such sample adds its weight squared, even an exact one: objects in flight come and go by chance.
#include "tools/analysis/leaks/leak_evidence.h"

#include <math.h>

// The change between two dumps.
struct rise {
    double bytes, deviation, span_ns;
};

static double pace(struct rise rise) {
    return rise.bytes / rise.span_ns;
}

// Negative if the totals are of different processes after all.
static double freed_bytes(const struct level *from, const struct level *to) {
    return to->allocated_bytes - from->allocated_bytes - (to->bytes - from->bytes);
}

static struct rise rise_between(const struct history *history, size_t first, size_t second) {
    const struct level *from = &history->levels[first], *to = &history->levels[second];
    double variance = from->noise + to->noise, freed = freed_bytes(from, to);
    if (history->has_births) {
        variance -= 2 * fmin(survivors(history, from->at_ns).noise, fmin(from->noise, to->noise));
    } else if (history->has_allocated && from->bytes > 0 && freed >= 0) {
        // Other tools' samples cannot be paired, but their totals bound what came and went.
        double moved = to->bytes - from->bytes + 2 * freed;
        variance = fmin(variance, fabs(moved) * variance / (from->bytes + to->bytes));
    }
    return (struct rise){to->bytes - from->bytes, sqrt(variance), to->at_ns - from->at_ns};
}

static bool is_sure(struct rise rise, double deviations) {
    return rise.bytes > deviations * rise.deviation;
}

// The dump nearest to halfway in time from `first` to the last; `first` if none lies between.
static size_t halfway(const struct history *history, size_t first) {
    const struct level *levels = history->levels;
    double target_ns = (levels[first].at_ns + last_level(history)->at_ns) / 2;
    size_t best = first;
    for (size_t i = first + 1; i + 1 < history->level_count; i++)
        if (best == first ||
            fabs(levels[i].at_ns - target_ns) < fabs(levels[best].at_ns - target_ns))
            best = i;
    return best;
}

// Mann and Kendall's test: whether the levels are in rising order too well for chance. It needs
// six dumps or more, and holds however widely the levels swing.
static bool rises_in_order(const struct history *history, size_t first) {
    size_t stride = (history->level_count - first) / 64 + 1;
    double score = 0, n = 0;
    for (size_t i = first; i < history->level_count; i += stride, n++)
        for (size_t j = i + stride; j < history->level_count; j += stride) {
            double step = history->levels[j].bytes - history->levels[i].bytes;
            score += (step > 0) - (step < 0);
        }
    double deviation = sqrt(n * (n - 1) * (2 * n + 5) / 18);
    return score >= 0.75 * n * (n - 1) / 2 && score >= 2.8 * deviation;
}

// Tells growth that stays from a swing of the load, or a batch caught at three heights.
static bool keeps_what_it_gains(const struct history *history, size_t first, struct rise rise) {
    const struct level *from = &history->levels[first];
    if (history->has_births)
        return births_fill_time_since(history, from->at_ns);
    double freed = freed_bytes(from, last_level(history));
    return history->has_allocated && history->level_count - first >= 3 &&
           fabs(freed) < rise.bytes / 2;
}

// A backlog grows without keeping any one object. But so do batches seem to, for a few dumps, when
// a timer keeps nearly in step with them.
static bool may_be_batches(const struct history *history, size_t first) {
    const struct level *from = &history->levels[first], *last = last_level(history);
    if (history->level_count - first >= 12)
        return false;
    if (!history->has_births)
        return history->has_allocated && freed_bytes(from, last) > 3 * last->bytes;
    return history->birth_count > 0 &&
           last->at_ns - history->births[0].at_ns < (last->at_ns - from->at_ns) / 8;
}

static bool is_highest_at_end(const struct history *history, double deviation) {
    for (size_t i = 0; i < history->level_count; i++)
        if (history->levels[i].bytes > last_level(history)->bytes + 2 * deviation)
            return false;
    return true;
}

static bool grows_since(const struct history *history, size_t first) {
    size_t last = history->level_count - 1, middle = halfway(history, first);
    struct rise whole = rise_between(history, first, last);
    // A normal tail beyond z is under exp(-z^2 / 2); this is 3.1 for a single test.
    if (!is_sure(whole, sqrt(-2 * log(history->false_alarms))))
        return false;
    if (middle != first) {
        struct rise early = rise_between(history, first, middle);
        struct rise late = rise_between(history, middle, last);
        struct rise latest = rise_between(history, halfway(history, middle), last);
        bool levels_off = pace(late) < pace(early) / 2 ||
                          latest.bytes + 2 * latest.deviation < pace(whole) * latest.span_ns / 3;
        if (!is_sure(early, 1.5) || !is_sure(late, 2) || levels_off ||
            !is_highest_at_end(history, late.deviation))
            return false;
    }
    return keeps_what_it_gains(history, first, whole) ||
           (rises_in_order(history, first) && !may_be_batches(history, first));
}

// Tries the whole series and then, for a leak that began late, its last half and last quarter.
static bool find_growth(const struct history *history, struct finding *found) {
    size_t last = history->level_count - 1, first = 0;
    for (int halvings = 0; halvings <= 2; halvings++) {
        struct rise rise = rise_between(history, first, last);
        // A part must outpace the whole and top all before it, or it may be a sawtooth's last
        // tooth.
        bool stands_out =
            first == 0 ||
            (pace(rise) > pace(rise_between(history, 0, last)) && last - first >= 3 &&
             history->levels[first].bytes + rise.deviation >= history->levels[first - 1].bytes);
        if (stands_out && grows_since(history, first)) {
            *found = (struct finding){PATTERN_GROWING, pace(rise), rise.span_ns};
            return true;
        }
        first = halfway(history, first);
    }
    return false;
}

// Each size that a growing buffer passes through lies between its sizes in the dumps on either
// side. Objects of random sizes, caught in rising order by chance, fail that.
static bool passed_through_sizes(const struct level *from, const struct level *to) {
    double objects = to->allocated_objects - from->allocated_objects;
    double mean_bytes = (to->allocated_bytes - from->allocated_bytes) / fmax(objects, 1);
    double from_mean = from->bytes / fmax(from->objects, 1);
    return objects < 8 || (mean_bytes >= 0.9 * fmin(from_mean, from->largest_bytes) &&
                           mean_bytes <= 1.1 * to->largest_bytes);
}

// realloc makes a new object each time, so such a buffer has no old births and its whole size
// counts as noise. But the size of a sampled object is exact, and can be followed.
static bool find_growing_buffer(const struct history *history, struct finding *found) {
    const struct level *last = last_level(history), *first = NULL, *previous = NULL, *grown = NULL;
    const struct level *settled = NULL; // the first dump after start-up
    size_t steps = 0;
    if (last->bytes == 0 || last->objects > 64)
        return false;
    for (const struct level *level = history->levels; level <= last; level++) {
        if (level->bytes == 0 && (!previous || previous->largest_bytes < 8 * history->rate_bytes))
            continue; // too small to be sampled every time
        if (previous && level->largest_bytes < previous->largest_bytes)
            return false;
        if (previous && level->largest_bytes > previous->largest_bytes) {
            if (!passed_through_sizes(previous, level))
                return false;
            steps++;
            grown = level;
        }
        first = first ? first : level;
        settled = settled || level->at_ns < last->at_ns / 8 ? settled : level;
        previous = level;
    }
    // One that doubles may rest for half its life.
    if (steps < 2 || grown->at_ns < 0.45 * last->at_ns || last->bytes <= first->bytes)
        return false;
    // A scratch buffer also grows, at each new record, but seldom and by ever smaller steps.
    const struct level *middle = &history->levels[halfway(history, 0)];
    bool keeps_up_with_time = settled && last->largest_bytes / settled->largest_bytes >=
                                             fmax(2.2, last->at_ns / settled->at_ns / 2);
    bool grows_often = last->largest_bytes > middle->largest_bytes && middle->bytes > 0 &&
                       steps >= (size_t)(last - first) / 2 &&
                       last->allocated_objects - middle->allocated_objects >= 8;
    double span_ns = last->at_ns - first->at_ns;
    *found =
        (struct finding){PATTERN_GROWING_BUFFER, (last->bytes - first->bytes) / span_ns, span_ns};
    return keeps_up_with_time || grows_often;
}

// Whether new objects only took the place of old ones, as in a full cache of long-lived entries.
static bool only_replaces(const struct history *history, size_t first, double bytes_per_ns) {
    struct rise rise = rise_between(history, first, history->level_count - 1);
    double born =
        last_level(history)->bytes - survivors(history, history->levels[first].at_ns).bytes;
    double expected = fmin(born, bytes_per_ns * rise.span_ns);
    return rise.bytes < expected / 3 && rise.bytes + 3 * rise.deviation < expected;
}

// Whether the bytes surely grew at under half the pace that would explain them as a leak.
static bool is_level_since(const struct history *history, size_t first) {
    const struct level *last = last_level(history);
    struct rise rise = rise_between(history, first, history->level_count - 1);
    return rise.span_ns >= last->at_ns / 4 && !is_sure(rise, 2) &&
           rise.bytes + 2 * rise.deviation < last->bytes * rise.span_ns / last->at_ns / 2;
}

struct finding finding_from_series(const struct history *history, struct finding from_births) {
    if (history->level_count < 2)
        return from_births;
    struct finding found;
    if (find_growth(history, &found) || find_growing_buffer(history, &found))
        return found;

    size_t last = history->level_count - 1, middle = halfway(history, 0);
    struct rise whole = rise_between(history, 0, last), late = rise_between(history, middle, last);
    struct finding level = {PATTERN_LEVEL, 0, late.span_ns};
    if (finding_verdict(from_births) == VERDICT_LEAK)
        return only_replaces(history, middle, from_births.bytes_per_ns) ? level : from_births;
    if (is_sure(late, 3) && is_sure(whole, 3))
        return (struct finding){PATTERN_GREW, pace(late), late.span_ns};
    if (finding_verdict(from_births) == VERDICT_STEADY)
        return from_births;

    // A standstill proves nothing while nothing is sampled, or a buffer rests between doublings.
    bool may_be_resting = history->was_unsampled || from_births.pattern == PATTERN_THEN_IDLE ||
                          from_births.pattern == PATTERN_MAYBE_BUFFER;
    if (!may_be_resting && is_level_since(history, middle))
        return level;
    if (!may_be_resting && !is_sure(late, 2) && is_level_since(history, 0))
        return (struct finding){PATTERN_LEVEL, 0, whole.span_ns};
    if (from_births.pattern == PATTERN_NO_BIRTHS)
        return (struct finding){PATTERN_NO_TREND, pace(whole), whole.span_ns};
    return (struct finding){from_births.pattern, pace(whole), from_births.span_ns};
}
