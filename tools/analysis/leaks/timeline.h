// The births of what is live in a history's last dump, laid out on a scale from 0 to 1.
#pragma once

#include "dump/base/units.h"
#include "tools/analysis/leaks/leak_evidence.h"

// Where innocent memory lies when the scale is a process's life. Tables and pools are born early,
// and caches and work in progress late. Only a leak, which lies evenly, has much in the middle.
#define START_UP_END 0.125
#define MIDDLE_START 0.25
#define MIDDLE_END 0.7        // a cache that has turned over ten times has 5% or less before this
#define CACHED_START 0.875    // and 30% or less before this
#define IN_FLIGHT_START 0.975 // what is younger is left out, so that churn cannot hide a leak

// The edges above fall between slots. A slot is wider than the spans in which samples are merged.
#define SLOTS 40
#define SHORTEST_LIFE_NS (SLOTS * 4.0 * NS_PER_MS) // the clock of births may tick every 4 ms

// Births in fewer slots than this are a burst or two, and no steady trickle.
#define TRICKLE_SLOTS 3

struct timeline {
    double span_ns;
    double counts[SLOTS], bytes[SLOTS];
    double certainty;          // turns counts into the independent samples that they are worth
    double oldest, widest_gap; // the gap may be the one from the youngest birth to the end
};

// Births before `from_ns` are left out, and those after `to_ns` count as the youngest.
struct timeline timeline_of(const struct history *history, double from_ns, double to_ns);

// Each of these is about the part of the scale from `from` to `to`.
double timeline_samples(const struct timeline *line, double from, double to);
double timeline_bytes(const struct timeline *line, double from, double to);
int timeline_occupied_slots(const struct timeline *line, double from, double to);

// The pace of a leak. It leaves out both ends, where a table or a cache on the same stack would
// lie.
double timeline_bytes_per_ns(const struct timeline *line);

// Sums the bytes and the noise of the births after `from_ns`, up to and including `to_ns`.
struct birth born_between(const struct history *history, double from_ns, double to_ns);
