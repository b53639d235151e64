// Looks for a leak in one dump, by the birth times of what is live.
//
// Put the process's life on a scale from 0 to 1. A leak's objects lie evenly along it, so 45% were
// born in the middle, from 0.25 to 0.7. Tables and pools lie before the middle; churn and caches
// lie after it. The innocent that reaches furthest is a cache that evicts at random: after ten
// turnovers its ages are exponential with mean 0.1, and the middle holds e^-3 - e^-7.5 = 5% of it.
// The test is binomial: 5 of 20 samples in the middle is 98% likely for a leak, and under 1% for
// that cache. The other conditions refuse shapes that are not even, whatever their middle holds.
#include "tools/analysis/leaks/timeline.h"

#include <math.h>

// That cache's 5%, as a share of its entries that are not in flight.
#define CACHE_MIDDLE_SHARE 0.064

// Some innocents fade as 1/t: a pool that grows at each new record of demand, or lifetimes with a
// heavy tail. Between start-up and the cached end, their thinner half holds ln 1.75 / ln 7 of them.
#define FADING_THINNER_SHARE 0.29

// The binomial test counts no more tries than this. That keeps its sum short, and keeps a slight
// unevenness in a huge sample from passing for a real one.
#define MOST_TRIES 400

// How often an even shape may be refused as thinning out.
#define THINNING_CHANCE 0.02
// With fewer slots than this occupied, births may come in bursts.
#define UNBROKEN_SLOTS (0.9 * SLOTS)

// An even shape reaches back past halfway, which a cache that has turned over twice does not.
#define LATEST_OLDEST_BIRTH 0.45
// Twenty evenly spread births leave a wider gap than this about 1 time in 1,000.
#define WIDEST_GAP 0.4

// A cache that has been filled fewer times than this has ages just like a leak's.
#define LEAST_TURNOVERS 2
#define EVEN_AGE_DEVIATION 0.289 // of a number drawn evenly from 0 to 1

// A site that still holds this share of all that it ever allocated counts as freeing nothing.
#define KEPT_SHARE 0.9
// A late start must have gone on for this share of the life, or it may be a table being loaded.
#define SHORTEST_LATE_LEAK 0.2
// Fewer samples than this are too few even to raise a suspicion.
#define SUSPICIOUS_SAMPLES 4.6

// The chance of `hits` or more in `tries`, if each try hits with the chance `share`.
static double chance_of_at_least(double hits, double tries, double share) {
    double scale = fmin(1, MOST_TRIES / tries);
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
    double here = timeline_samples(line, from, to);
    double beside = timeline_samples(line, beside_from, beside_to);
    // A burst is only one piece of evidence, however many samples it left.
    int occupied = timeline_occupied_slots(line, 0, 1);
    double scale = occupied < UNBROKEN_SLOTS ? fmin(1, occupied / timeline_samples(line, 0, 1)) : 1;
    double width = beside_to - beside_from, share = width / (width + (to - from) / 2);
    return chance_of_at_least(beside * scale, (here + beside) * scale, share) < THINNING_CHANCE;
}

static bool is_spread_out(const struct timeline *line) {
    return line->oldest <= LATEST_OLDEST_BIRTH && line->widest_gap <= WIDEST_GAP &&
           timeline_occupied_slots(line, MIDDLE_START, MIDDLE_END) >= TRICKLE_SLOTS;
}

// The middle holds at least half of a leak's share, and more than a cache's. Births thin out
// neither towards the present, as a filling pool's do, nor towards the past, as a cache's do.
static bool is_even(const struct timeline *line, double false_alarms) {
    double middle = timeline_samples(line, MIDDLE_START, MIDDLE_END);
    double all = timeline_samples(line, 0, IN_FLIGHT_START);
    double centre = (MIDDLE_START + MIDDLE_END) / 2;
    return is_spread_out(line) && middle >= all * (MIDDLE_END - MIDDLE_START) / 2 &&
           chance_of_at_least(middle, all, CACHE_MIDDLE_SHARE) <= false_alarms &&
           !is_thin_beside(line, MIDDLE_END, 1, MIDDLE_START, MIDDLE_END) &&
           !is_thin_beside(line, MIDDLE_START, centre, centre, MIDDLE_END);
}

// Finds a leak that shares its stack with a larger table or cache, by leaving both ends out. Both
// halves of the rest must hold more than a fading innocent's thinner one. The central third must
// hold a quarter, or the halves may be only the tails of that table and that cache.
static bool is_even_between_ends(const struct timeline *line, double false_alarms) {
    double third = (CACHED_START - START_UP_END) / 3;
    double older = timeline_samples(line, START_UP_END, 0.5);
    double younger = timeline_samples(line, 0.5, CACHED_START);
    double central = timeline_samples(line, START_UP_END + third, CACHED_START - third);
    return timeline_occupied_slots(line, START_UP_END, CACHED_START) >= SLOTS / 2 &&
           central >= (older + younger) / 4 &&
           chance_of_at_least(fmin(older, younger), older + younger, FADING_THINNER_SHARE) <=
               false_alarms;
}

static bool is_leak_shaped(const struct timeline *line, double false_alarms) {
    return is_even(line, false_alarms) || is_even_between_ends(line, false_alarms);
}

// A cache that has turned over fewer than ten times has more in the middle than the binomial test
// allows for. But its totals tell how often it has, k = allocated / live, and random eviction then
// gives a mean age of (1 - e^-k) / k. A leak that keeps one object in k is surely older than that.
static bool is_older_than_a_cache(const struct history *history, const struct timeline *life) {
    const struct level *last = last_level(history);
    double turnovers = last->allocated_bytes / last->bytes;
    if (!history->has_allocated || turnovers < LEAST_TURNOVERS)
        return true;
    double mean_age = 0, samples = timeline_samples(life, 0, 1);
    for (int slot = 0; slot < SLOTS; slot++)
        mean_age += life->counts[slot] * life->certainty * (1 - (slot + 0.5) / SLOTS) / samples;
    double deviation = fmin(EVEN_AGE_DEVIATION, 1 / turnovers) / sqrt(samples);
    return mean_age > -expm1(-turnovers) / turnovers + Z_SURELY * deviation;
}

// Looks at a site that frees nothing from its first birth on, in case it began late.
static bool find_late_start(const struct history *history, double end_ns, struct finding *found) {
    const struct level *last = last_level(history);
    double start_ns = history->births[0].at_ns;
    if (!history->has_allocated || last->bytes < KEPT_SHARE * last->allocated_bytes ||
        start_ns < MIDDLE_START * end_ns)
        return false;
    *found = (struct finding){PATTERN_RECENT, 0, last->at_ns - start_ns};
    if (end_ns - start_ns >= SHORTEST_LIFE_NS) {
        struct timeline line = timeline_of(history, start_ns, end_ns);
        if (is_even(&line, history->false_alarms))
            found->bytes_per_ns = last->bytes / line.span_ns;
    }
    if (found->bytes_per_ns > 0 && end_ns - start_ns >= SHORTEST_LATE_LEAK * end_ns)
        found->pattern = PATTERN_LATE;
    else if (last->bytes < SUSPICIOUS_SAMPLES * history->rate_bytes)
        *found = (struct finding){PATTERN_FEW_SAMPLES, 0, last->at_ns};
    return true;
}

// A leak stops when the process falls idle, so its life is taken to end at its latest birth. But if
// nothing has been born since start-up, then that was only start-up.
static double end_of_work_ns(const struct history *history) {
    double life_ns = last_level(history)->at_ns;
    return history->misses_allocations || history->latest_birth_ns < START_UP_END * life_ns
               ? life_ns
               : history->latest_birth_ns;
}

struct finding finding_from_births(const struct history *history) {
    double life_ns = last_level(history)->at_ns;
    if (last_level(history)->bytes == 0)
        return finding_for_empty_row(history);
    if (!history->has_births || history->birth_count == 0)
        return (struct finding){.pattern = PATTERN_NO_BIRTHS};
    if (life_ns < SHORTEST_LIFE_NS)
        return (struct finding){PATTERN_TOO_YOUNG, 0, life_ns};

    double end_ns = end_of_work_ns(history);
    struct timeline life = timeline_of(history, 0, end_ns);
    struct finding found = {PATTERN_LIFELONG, timeline_bytes_per_ns(&life), end_ns};
    bool is_lifelong =
        is_leak_shaped(&life, history->false_alarms) && is_older_than_a_cache(history, &life);
    if (!is_lifelong && !find_late_start(history, end_ns, &found))
        return steadiness_by_births(history, end_ns);
    // After a long idle spell, the work before it may just as well have been a long start-up.
    double idle_ns = life_ns - history->latest_birth_ns;
    if (finding_verdict(found) == VERDICT_LEAK && idle_ns > life_ns / 2)
        return (struct finding){PATTERN_THEN_IDLE, found.bytes_per_ns, idle_ns};
    return found;
}

bool births_fill_time_since(const struct history *history, double from_ns) {
    if (last_level(history)->at_ns - from_ns < SHORTEST_LIFE_NS)
        return false;
    struct timeline line = timeline_of(history, from_ns, last_level(history)->at_ns);
    return is_leak_shaped(&line, history->false_alarms);
}
