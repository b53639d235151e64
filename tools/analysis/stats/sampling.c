#include "tools/analysis/stats/sampling.h"

#include "dump/profile/heap_profile.h"
#include "tools/analysis/stats/facts.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static const char *type_name(const struct profile *profile, size_t type) {
    return profile_string(profile, profile->types.items[type].name);
}

size_t find_type(const struct profile *profile, const char *name) {
    for (size_t type = 0; type < profile->types.count; type++)
        if (strcasecmp(type_name(profile, type), name) == 0)
            return type;
    return NO_TYPE;
}

size_t find_type_or_short_form(const struct profile *profile, const char *name) {
    static const char INUSE[] = "inuse_";
    size_t type = find_type(profile, name);
    if (type == NO_TYPE && strncasecmp(name, INUSE, strlen(INUSE)) == 0)
        return find_type(profile, name + strlen(INUSE));
    return type;
}

// From "inuse_space" to "inuse_objects", and the like.
static size_t find_sibling(const struct profile *profile, const char *name, const char *ending,
                           const char *other_ending) {
    int stem = (int)strnlen(name, 64) - (int)strlen(ending);
    if (stem < 0 || strcmp(name + stem, ending) != 0)
        return NO_TYPE;
    char other[80];
    snprintf(other, sizeof other, "%.*s%s", stem, name, other_ending);
    return find_type(profile, other);
}

static bool is_heap(const struct profile *profile) {
    if (profile->period_type.unit)
        return strcmp(profile_string(profile, profile->period_type.unit), "bytes") == 0;
    ARRAY_EACH (type, profile->types)
        if (strcmp(profile_string(profile, type->unit), "bytes") == 0)
            return true;
    return false;
}

static double coarsest_rate(const struct profile *profile) {
    int64_t stated = count_fact(profile, FACT_COARSEST_RATE, 0);
    double rate = fmax((double)stated, (double)profile->period);
    return is_heap(profile) && rate > 1 ? rate : 0;
}

struct measure measure_of(const struct profile *profile, size_t type) {
    struct measure measure = {
        .profile = profile,
        .type = type,
        .name = type_name(profile, type),
        .unit = profile_string(profile, profile->types.items[type].unit),
        .is_peak = profile_fact(profile, FACT_PEAK),
        .rate = coarsest_rate(profile),
    };
    measure.is_bytes = strcmp(measure.unit, "bytes") == 0;
    measure.is_cumulative = strncmp(measure.name, "alloc_", strlen("alloc_")) == 0;
    measure.has_intervals = is_heap(profile) && !(measure.is_peak && measure.rate > 0);
    measure.objects_type = find_sibling(profile, measure.name, "space", "objects");
    return measure;
}

static bool fail_for_want_of(const struct profile *profile, const char *name,
                             struct failure *failure) {
    char names[256] = "";
    for (size_t type = 0; type < profile->types.count; type++) {
        size_t used = strlen(names);
        snprintf(names + used, sizeof names - used, "%s%s", type ? ", " : "",
                 type_name(profile, type));
    }
    return fail(failure, "has no sample type '%s', only %s", name, names);
}

bool choose_measure(const struct profile *profile, const char *name, struct measure *measure,
                    struct failure *failure) {
    size_t type = name ? find_type_or_short_form(profile, name)
                       : find_type(profile, profile_string(profile, profile->default_type));
    if (type == NO_TYPE && !name)
        type = profile->types.count - 1;
    if (type == NO_TYPE)
        return fail_for_want_of(profile, name, failure);
    *measure = measure_of(profile, type);
    return true;
}

double mean_object_size(const struct measure *measure, size_t sample) {
    const struct profile_value *values = profile_values(measure->profile, sample);
    if (measure->objects_type == NO_TYPE || values[measure->objects_type].amount == 0)
        return 0;
    return fabs((double)values[measure->type].amount /
                (double)values[measure->objects_type].amount);
}

// An object of s bytes is picked with p = 1 - exp(-s / rate), and (1 - p) / p = 1 / expm1(s /
// rate).
static void estimate_column(struct profile *profile, const struct measure *space, double rate) {
    for (size_t sample = 0; sample < profile->samples.count; sample++) {
        struct profile_value *values = profile_values(profile, sample);
        double size = mean_object_size(space, sample), bytes = (double)values[space->type].amount;
        if (size == 0) { // small objects are the worst case
            values[space->type].variance = fabs(bytes) * rate;
            continue;
        }
        double odds = 1 / expm1(size / rate);
        values[space->type].variance = fabs(bytes) * size * odds;
        values[space->objects_type].variance = fabs(bytes) / size * odds;
    }
}

void estimate_variances(struct profile *profile) {
    for (size_t type = 0; type < profile->types.count; type++) {
        struct measure measure = measure_of(profile, type);
        if (measure.is_bytes && measure.rate > 0 && !measure.is_peak)
            estimate_column(profile, &measure,
                            profile->period > 1 ? (double)profile->period : measure.rate);
    }
}
