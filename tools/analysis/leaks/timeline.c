#include "tools/analysis/leaks/timeline.h"

#include <math.h>

struct timeline timeline_of(const struct history *history, double from_ns, double to_ns) {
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
    line.certainty = squares > 0 ? count / squares : 1; // Kish's effective sample size
    return line;
}

static double sum_slots(const double *slots, double from, double to) {
    double total = 0;
    for (long slot = lround(from * SLOTS), end = lround(to * SLOTS); slot < end; slot++)
        total += slots[slot];
    return total;
}

double timeline_samples(const struct timeline *line, double from, double to) {
    return sum_slots(line->counts, from, to) * line->certainty;
}

double timeline_bytes(const struct timeline *line, double from, double to) {
    return sum_slots(line->bytes, from, to);
}

int timeline_occupied_slots(const struct timeline *line, double from, double to) {
    int occupied = 0;
    for (long slot = lround(from * SLOTS), end = lround(to * SLOTS); slot < end; slot++)
        occupied += line->counts[slot] > 0;
    return occupied;
}

double timeline_bytes_per_ns(const struct timeline *line) {
    double from = fmax(START_UP_END, floor(line->oldest * SLOTS) / SLOTS);
    if (from >= MIDDLE_END)
        return 0;
    return timeline_bytes(line, from, CACHED_START) / ((CACHED_START - from) * line->span_ns);
}

struct birth born_between(const struct history *history, double from_ns, double to_ns) {
    struct birth total = {0};
    for (size_t i = 0; i < history->birth_count && history->births[i].at_ns <= to_ns; i++) {
        if (history->births[i].at_ns <= from_ns)
            continue;
        total.bytes += history->births[i].bytes;
        total.noise += history->births[i].noise;
        total.sampling_noise += history->births[i].sampling_noise;
    }
    return total;
}
