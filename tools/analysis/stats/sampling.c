#include "tools/analysis/stats/sampling.h"

#include "tools/analysis/stats/facts.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static const char *type_name(const struct profile *profile, size_t type) {
    return profile_string(profile, profile->types.items[type].name);
}

static double coarsest_rate(const struct profile *profile) {
    int64_t stated = count_fact(profile, FACT_COARSEST_RATE, 0);
    double rate = fmax((double)stated, (double)profile->period);
    return rate > 1 ? rate : 0;
}

struct measure measure_of(const struct profile *profile, size_t type) {
    struct kind kind = kind_of(profile, type);
    bool is_sampled = kind.sampling == SAMPLING_BY_BYTES || kind.sampling == SAMPLING_BY_TIME;
    struct measure measure = {
        .profile = profile,
        .type = type,
        .kind = kind,
        .name = type_name(profile, type),
        .unit = kind.unit,
        .is_bytes = strcmp(kind.unit, "bytes") == 0,
        .is_cumulative = kind.accumulates,
        .is_peak = kind.is_peak || profile_fact(profile, FACT_PEAK),
        .rate = is_sampled ? coarsest_rate(profile) : 0,
        .objects_type = kind.counted_by ? find_type(profile, kind.counted_by) : NO_TYPE,
    };
    measure.has_intervals =
        kind.sampling != SAMPLING_UNKNOWN && !(measure.is_peak && measure.rate > 0);
    return measure;
}

static bool fail_for_missing_type(const struct profile *profile, const char *name,
                                  struct failure *failure) {
    if (strcmp(name, TYPE_PINNED_SPACE) == 0 && profile_fact(profile, FACT_OWN_MALLOC))
        return fail(failure,
                    "is of a program on its own malloc, and %s needs `heaptally run` with the "
                    "default --malloc jemalloc",
                    name);
    char names[256] = "";
    for (size_t type = 0; type < profile->types.count; type++) {
        size_t used = strlen(names);
        if (profile_has_type(profile, type))
            snprintf(names + used, sizeof names - used, "%s%s", used ? ", " : "",
                     type_name(profile, type));
    }
    return fail(failure, "%shas no sample type '%s', only %s",
                profile_fact(profile, FACT_PEAK) ? "is a peak, and so " : "", name, names);
}

bool choose_measure(const struct profile *profile, const char *name, struct measure *measure,
                    struct failure *failure) {
    size_t type = name ? find_type_or_synonym(profile, name)
                       : find_type(profile, profile_string(profile, profile->default_type));
    if (type == NO_TYPE && name)
        return fail_for_missing_type(profile, name, failure);
    *measure = measure_of(profile, type == NO_TYPE ? profile->types.count - 1 : type);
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

// A count of samples is taken to be Poisson, which errs on the safe side for regular sampling.
static void estimate_time_column(struct profile *profile, const struct measure *time) {
    double step = steps_by_rate(time) ? time->rate : 1;
    for (size_t sample = 0; sample < profile->samples.count; sample++) {
        struct profile_value *value = &profile_values(profile, sample)[time->type];
        value->variance = fabs((double)value->amount) * step;
    }
}

void estimate_variances(struct profile *profile) {
    for (size_t type = 0; type < profile->types.count; type++) {
        struct measure measure = measure_of(profile, type);
        if (measure.kind.sampling == SAMPLING_BY_TIME)
            estimate_time_column(profile, &measure);
        else if (measure.is_bytes && measure.rate > 0 && !measure.is_peak)
            estimate_column(profile, &measure,
                            profile->period > 1 ? (double)profile->period : measure.rate);
    }
}
