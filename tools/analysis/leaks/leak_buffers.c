// Looks for buffers that realloc keeps growing. Each step makes a new object, so they have no old
// births, and their whole size counts as noise in the levels. But the size of a sampled object is
// exact, so sizes can be followed from dump to dump.
#include "tools/analysis/leaks/timeline.h"
#include "tools/analysis/leaks/trend.h"

#include <math.h>

// A buffer that grows by equal steps is twice the mean size of its earlier selves. One that doubles
// is a third more than the mean of its last two. In a cache or in churn the two means are equal.
#define OUTGROWN_RATIO 1.25

// Among more objects than this, the largest is a matter of chance and no one buffer.
#define FEW_OBJECTS 64
#define ALWAYS_SAMPLED_RATES 8  // an object of so many times the rate is missed 1 time in 3,000
#define MEAN_SIZE_TOLERANCE 0.1 // for the sampling error of a mean size
#define LATEST_REST 0.45        // a buffer that doubles may rest for a little over half its life
#define MORE_THAN_ONE_DOUBLING 2.2

bool has_outgrown_earlier_objects(const struct history *history) {
    const struct level *last = last_level(history);
    return last->allocated_objects > last->objects &&
           last->bytes / last->objects >
               OUTGROWN_RATIO * last->allocated_bytes / last->allocated_objects;
}

// Each size that a growing buffer passes through lies between its sizes in the dumps on either
// side. Objects of random sizes, caught in rising order by chance, fail that.
static bool passed_through_sizes(const struct level *from, const struct level *to) {
    double objects = to->allocated_objects - from->allocated_objects;
    double mean_bytes = (to->allocated_bytes - from->allocated_bytes) / fmax(objects, 1);
    double least_bytes = fmin(from->bytes / fmax(from->objects, 1), from->largest_bytes);
    return objects < MANY_OBJECTS || (mean_bytes >= (1 - MEAN_SIZE_TOLERANCE) * least_bytes &&
                                      mean_bytes <= (1 + MEAN_SIZE_TOLERANCE) * to->largest_bytes);
}

// The dumps that tell the story of a row's largest object.
struct largest_object {
    const struct level *first;   // that holds it
    const struct level *settled; // the first after start-up
    const struct level *grown;   // the last in which it was larger than before
    size_t steps;                // how many times it was
};

// False if it ever shrank, or was some other object.
static bool follow_largest_object(const struct history *history, struct largest_object *object) {
    const struct level *last = last_level(history), *previous = NULL;
    for (const struct level *level = history->levels; level <= last; level++) {
        bool may_be_missed =
            !previous || previous->largest_bytes < ALWAYS_SAMPLED_RATES * history->rate_bytes;
        if (level->bytes == 0 && may_be_missed)
            continue;
        if (previous && level->largest_bytes < previous->largest_bytes)
            return false;
        if (previous && level->largest_bytes > previous->largest_bytes) {
            if (!passed_through_sizes(previous, level))
                return false;
            object->steps++;
            object->grown = level;
        }
        if (!object->first)
            object->first = level;
        if (!object->settled && level->at_ns >= START_UP_END * last->at_ns)
            object->settled = level;
        previous = level;
    }
    return true;
}

static bool find_one_buffer(const struct history *history, struct finding *found) {
    const struct level *last = last_level(history);
    struct largest_object object = {0};
    if (last->objects > FEW_OBJECTS || !follow_largest_object(history, &object) ||
        object.steps < 2 || object.grown->at_ns < LATEST_REST * last->at_ns ||
        last->bytes <= object.first->bytes)
        return false;
    // A scratch buffer also grows, at each new record of demand, but seldom and by ever smaller
    // steps. So the size must keep within a doubling of the time, or must grow in most dumps.
    const struct level *middle = &history->levels[halfway_from(history, 0)];
    bool keeps_up_with_time =
        object.settled && last->largest_bytes / object.settled->largest_bytes >=
                              fmax(MORE_THAN_ONE_DOUBLING, last->at_ns / object.settled->at_ns / 2);
    bool grows_often = last->largest_bytes > middle->largest_bytes && middle->bytes > 0 &&
                       object.steps >= (size_t)(last - object.first) / 2 &&
                       last->allocated_objects - middle->allocated_objects >= MANY_OBJECTS;
    size_t first = object.first - history->levels;
    struct rise rise = rise_since(history, first);
    bool may_be_tooth = last->bytes / pace_of(rise) < LONGEST_TOOTH * last->at_ns &&
                        !tops_all_earlier_life(history, first);
    *found = (struct finding){may_be_tooth ? PATTERN_MAYBE_TOOTH : PATTERN_GROWING_BUFFER,
                              pace_of(rise), rise.span_ns};
    return keeps_up_with_time || grows_often;
}

// The size of the object that holds a random live byte, on average.
static double typical_size(const struct level *level) {
    return level->bytes > 0 ? level->bytes_times_size / level->bytes : 0;
}

// The typical size of many buffers is known far better than their total, whose noise is that of
// the number of samples. It must grow at a leak's pace, in objects that are replaced meanwhile,
// while the total does not surely lag behind.
static bool find_many_buffers(const struct history *history, struct finding *found) {
    const struct level *last = last_level(history);
    struct trend size = trend_since(history, 0, typical_size);
    struct trend late_size = trend_since(history, halfway_from(history, 0), typical_size);
    struct rise rise = rise_since(history, 0);
    double share_per_ns = size.per_ns / size.at_end, bytes_per_ns = share_per_ns * last->bytes;
    if (size.per_ns <= trend_margin(size, accusing_z(history)) ||
        share_per_ns * last->at_ns < MATERIAL_SHARE || late_size.per_ns < size.per_ns / 2 ||
        !has_outgrown_earlier_objects(history) || rise.freed_bytes < last->bytes ||
        rise_since(history, halfway_from(history, 0)).new_objects < MANY_OBJECTS ||
        rise.bytes + Z_SURELY * rise.deviation < bytes_per_ns * rise.span_ns)
        return false;
    bool may_be_tooth = 1 / share_per_ns < LONGEST_TOOTH * last->at_ns;
    *found = (struct finding){may_be_tooth ? PATTERN_MAYBE_TOOTH : PATTERN_GROWING_SIZES,
                              bytes_per_ns, rise.span_ns};
    return true;
}

bool find_growing_buffers(const struct history *history, struct finding *found) {
    return last_level(history)->bytes > 0 &&
           (find_one_buffer(history, found) || find_many_buffers(history, found));
}
