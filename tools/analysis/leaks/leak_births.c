// Judges one dump by the birth times of what is live.
//
// Put the process's life on a scale from 0 to 1. A leak's objects lie evenly along it, so 45% were
// born in the middle, from 0.25 to 0.7. Tables and pools lie before the middle; churn and caches
// lie after it. The innocent that reaches furthest is a cache that evicts at random: after ten
// turnovers its ages are exponential with mean 0.1, and the middle holds e^-3 - e^-7.5 = 5% of it.
// The test is binomial: 5 of 20 samples in the middle is 98% likely for a leak, and under 1% for
// that cache. The other conditions refuse shapes that are not even, whatever their middle holds.
#include "dump/base/units.h"
#include "tools/analysis/leaks/leak_evidence.h"

#include <math.h>

#define START_UP_END 0.125
#define MIDDLE_START 0.25
#define MIDDLE_END 0.7
#define CACHED_START 0.875
#define IN_FLIGHT_START 0.975    // what is younger is left out, so that churn cannot hide a leak
#define CACHE_MIDDLE_SHARE 0.064 // of that random cache, less what is in flight

// The edges above fall between slots. A slot is wider than the spans in which samples are merged.
#define SLOTS 40
#define SHORTEST_LIFE_NS (SLOTS * 4.0 * NS_PER_MS) // the clock of births may tick every 4 ms

// The births within a stretch of time, on a scale from 0 to 1.
struct timeline {
    double span_ns;
    double counts[SLOTS], bytes[SLOTS];
    double certainty;          // turns counts into the independent samples that they are worth
    double oldest, widest_gap; // the gap may be the one from the youngest birth to the end
};

static struct timeline timeline_of(const struct history *history, double from_ns, double to_ns) {
    struct timeline line = {.span_ns = to_ns - from_ns, .oldest = 1};
    double count = 0, squares = 0, previous = 1;
    for (size_t i = 0; i < history->birth_count; i++) {
        const struct birth *birth = &history->births[i];
        if (birth->at_ns < from_ns)
            continue;
        double at = fmin((birth->at_ns - from_ns) / line.span_ns, 1);
        int slot = (int)fmin(at * SLOTS, SLOTS - 1);
        line.counts[slot] += birth->count;
        line.bytes[slot] += birth->bytes;
        line.oldest = fmin(line.oldest, at);
        line.widest_gap = fmax(line.widest_gap, at - previous);
        previous = at;
        count += birth->count;
        squares += birth->count_squares;
    }
    line.widest_gap = fmax(line.widest_gap, 1 - previous);
    line.certainty = squares > 0 ? count / squares : 1;
    return line;
}

static double sum(const double *slots, double from, double to) {
    double total = 0;
    for (long slot = lround(from * SLOTS); slot < lround(to * SLOTS); slot++)
        total += slots[slot];
    return total;
}

static double samples(const struct timeline *line, double from, double to) {
    return sum(line->counts, from, to) * line->certainty;
}

static int occupied_slots(const struct timeline *line, double from, double to) {
    int occupied = 0;
    for (long slot = lround(from * SLOTS); slot < lround(to * SLOTS); slot++)
        occupied += line->counts[slot] > 0;
    return occupied;
}

// The chance of `hits` or more in `tries`. More than 400 tries count as 400, which keeps the sum
// short and keeps slight differences in huge samples from passing for real ones.
static double chance_of_at_least(double hits, double tries, double share) {
    double scale = fmin(1, 400 / tries);
    long n = lround(tries * scale), k = lround(hits * scale);
    double term = pow(1 - share, n), below = 0;
    for (long i = 0; i < k; i++) {
        below += term;
        term *= (double)(n - i) / (i + 1) * share / (1 - share);
    }
    return fmax(1 - below, 0);
}

// Whether births from `from` to `to` are surely under half as dense as in the stretch beside them.
static bool is_thin_beside(const struct timeline *line, double from, double to, double beside_from,
                           double beside_to) {
    double here = samples(line, from, to), beside = samples(line, beside_from, beside_to);
    // Where slots are empty, births may come in bursts, and a burst is only one piece of evidence.
    int occupied = occupied_slots(line, 0, 1);
    double scale = occupied < 0.9 * SLOTS ? fmin(1, occupied / samples(line, 0, 1)) : 1;
    double width = beside_to - beside_from, share = width / (width + (to - from) / 2);
    return chance_of_at_least(beside * scale, (here + beside) * scale, share) < 0.02;
}

static bool is_spread_out(const struct timeline *line) {
    return line->oldest <= 0.45 && line->widest_gap <= 0.4 &&
           occupied_slots(line, MIDDLE_START, MIDDLE_END) >= 3;
}

static bool is_even(const struct timeline *line, double false_alarms) {
    double middle = samples(line, MIDDLE_START, MIDDLE_END),
           all = samples(line, 0, IN_FLIGHT_START);
    double centre = (MIDDLE_START + MIDDLE_END) / 2;
    return is_spread_out(line) && middle >= all * (MIDDLE_END - MIDDLE_START) / 2 &&
           chance_of_at_least(middle, all, CACHE_MIDDLE_SHARE) <= false_alarms &&
           !is_thin_beside(line, MIDDLE_END, 1, MIDDLE_START, MIDDLE_END) &&
           !is_thin_beside(line, MIDDLE_START, centre, centre, MIDDLE_END);
}

// Finds a leak that shares its stack with a larger table or cache, by leaving both ends out. The
// innocents are then those that fade as 1/t: a pool that grows at each new record, or lifetimes
// with a heavy tail. They put 29% in their thinner half.
static bool is_even_between_ends(const struct timeline *line, double false_alarms) {
    double older = samples(line, START_UP_END, 0.5), younger = samples(line, 0.5, CACHED_START);
    return occupied_slots(line, START_UP_END, CACHED_START) >= SLOTS / 2 &&
           samples(line, 0.375, 0.625) >= (older + younger) / 4 &&
           chance_of_at_least(fmin(older, younger), older + younger, 0.29) <= false_alarms;
}

// Leaves out both ends, where a table or a cache on the same stack would lie.
static double growth_per_ns(const struct timeline *line) {
    double from = fmax(START_UP_END, floor(line->oldest * SLOTS) / SLOTS);
    if (from >= MIDDLE_END)
        return 0;
    return sum(line->bytes, from, CACHED_START) / ((CACHED_START - from) * line->span_ns);
}

struct birth survivors(const struct history *history, double at_ns) {
    struct birth total = {0};
    for (size_t i = 0; i < history->birth_count && history->births[i].at_ns <= at_ns; i++) {
        total.bytes += history->births[i].bytes;
        total.noise += history->births[i].noise;
    }
    return total;
}

static bool frees_nothing(const struct history *history) {
    const struct level *last = last_level(history);
    return history->has_allocated && last->bytes >= 0.9 * last->allocated_bytes;
}

// A buffer that realloc keeps growing is always young, and larger than its earlier selves.
static bool may_be_growing_buffer(const struct history *history, const struct timeline *life) {
    const struct level *last = last_level(history);
    return last->objects <= 64 && last->allocated_objects > last->objects &&
           sum(life->bytes, MIDDLE_START, 1) > last->bytes / 2 &&
           last->bytes / last->objects > 1.25 * last->allocated_bytes / last->allocated_objects;
}

// Something that is not a leak by the tests above is steady only if a leak would have shown.
static struct finding acquittal(const struct history *history, const struct timeline *life) {
    double bytes = last_level(history)->bytes, rate = growth_per_ns(life);
    double middle = samples(life, MIDDLE_START, MIDDLE_END);
    double middle_bytes = sum(life->bytes, MIDDLE_START, MIDDLE_END);
    if (may_be_growing_buffer(history, life))
        return (struct finding){PATTERN_MAYBE_BUFFER, 0, life->span_ns};
    if (middle >= 2.5 &&
        (middle_bytes > bytes / 5 || (middle >= 0.3 * samples(life, START_UP_END, CACHED_START) &&
                                      occupied_slots(life, MIDDLE_START, MIDDLE_END) >= 3)))
        return (struct finding){PATTERN_SOME_OLD, rate, life->span_ns};
    if (history->was_unsampled)
        return (struct finding){PATTERN_UNSAMPLED, rate, life->span_ns};

    // A 99% upper bound on the middle's bytes, were they small objects.
    double unseen = 4.6 * history->rate_bytes + 2.3 * sqrt(middle_bytes * history->rate_bytes);
    if (middle_bytes + unseen >= (MIDDLE_END - MIDDLE_START) * bytes)
        return (struct finding){PATTERN_FEW_SAMPLES, rate, life->span_ns};
    double inherited = survivors(history, -1).bytes;
    if (inherited >= bytes / 2)
        return (struct finding){PATTERN_INHERITED, 0, last_level(history)->at_ns};
    if (inherited + sum(life->bytes, 0, MIDDLE_START) >= bytes / 2)
        return (struct finding){PATTERN_START_UP, 0, life->span_ns};
    return (struct finding){PATTERN_TURNOVER, 0, life->span_ns};
}

// Looks at a site that frees nothing from its first birth on, in case it began late.
static bool find_late_start(const struct history *history, double end_ns, struct finding *found) {
    double start_ns = history->births[0].at_ns;
    if (!frees_nothing(history) || start_ns < MIDDLE_START * end_ns)
        return false;
    *found = (struct finding){PATTERN_RECENT, 0, last_level(history)->at_ns - start_ns};
    if (end_ns - start_ns < SHORTEST_LIFE_NS)
        return true;
    struct timeline line = timeline_of(history, start_ns, end_ns);
    if (is_even(&line, history->false_alarms)) {
        found->bytes_per_ns = last_level(history)->bytes / line.span_ns;
        if (line.span_ns >= end_ns / 5)
            found->pattern = PATTERN_LATE;
    }
    return true;
}

struct finding finding_from_births(const struct history *history) {
    const struct level *last = last_level(history);
    double life_ns = last->at_ns, active_ns = history->latest_birth_ns;
    if (last->bytes == 0 && !history->was_unsampled &&
        last->allocated_bytes >= 4.6 * history->rate_bytes)
        return (struct finding){.pattern = PATTERN_NOTHING_LIVE};
    if (!history->has_births)
        return (struct finding){.pattern = PATTERN_NO_BIRTHS};
    if (life_ns < SHORTEST_LIFE_NS)
        return (struct finding){PATTERN_TOO_YOUNG, 0, life_ns};
    if (history->birth_count == 0)
        return (struct finding){PATTERN_FEW_SAMPLES, 0, life_ns};

    // A leak stops when the process falls idle, so its life is taken to end at its latest birth.
    // After a long idle spell, though, the work before it may just as well have been start-up.
    bool long_idle = active_ns < life_ns / 2;
    double end_ns =
        history->was_unsampled || active_ns < MIDDLE_START * life_ns ? life_ns : active_ns;
    struct timeline active = timeline_of(history, 0, end_ns);
    struct finding found = {PATTERN_LIFELONG, growth_per_ns(&active), end_ns};
    if (is_even(&active, history->false_alarms) ||
        is_even_between_ends(&active, history->false_alarms) ||
        find_late_start(history, end_ns, &found)) {
        if (long_idle && finding_verdict(found) == VERDICT_LEAK)
            return (struct finding){PATTERN_THEN_IDLE, found.bytes_per_ns, life_ns - active_ns};
        if (found.pattern != PATTERN_RECENT || last->bytes >= 4.6 * history->rate_bytes)
            return found;
        return (struct finding){PATTERN_FEW_SAMPLES, 0, life_ns};
    }
    return acquittal(history, &active);
}

bool births_fill_time_since(const struct history *history, double from_ns) {
    if (last_level(history)->at_ns - from_ns < SHORTEST_LIFE_NS)
        return false;
    struct timeline line = timeline_of(history, from_ns, last_level(history)->at_ns);
    return is_even(&line, history->false_alarms) ||
           is_even_between_ends(&line, history->false_alarms);
}
