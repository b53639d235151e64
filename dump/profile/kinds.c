#include "dump/profile/kinds.h"

#include <string.h>

// clang-format off
const struct kind KINDS[] = {
    [HEAP_ALLOC_OBJECTS] =
    {"alloc_objects", "count", "Objects allocated", FAMILY_HEAP, SAMPLING_BY_BYTES,
     .accumulates = true},
    [HEAP_ALLOC_SPACE] =
    {"alloc_space", "bytes", "Bytes allocated", FAMILY_HEAP, SAMPLING_BY_BYTES,
     .accumulates = true, .counted_by = "alloc_objects"},
    [HEAP_INUSE_OBJECTS] =
    {"inuse_objects", "count", "Objects in use", FAMILY_HEAP, SAMPLING_BY_BYTES,
     .accumulates = false},
    [HEAP_INUSE_SPACE] =
    {"inuse_space", "bytes", "Bytes in use", FAMILY_HEAP, SAMPLING_BY_BYTES,
     .counted_by = "inuse_objects"},

    {TYPE_PEAK_OBJECTS, "count", "Objects at the peak", FAMILY_HEAP, SAMPLING_BY_BYTES,
     .is_peak = true},
    {TYPE_PEAK_SPACE, "bytes", "Bytes at the peak", FAMILY_HEAP, SAMPLING_BY_BYTES,
     .is_peak = true, .counted_by = TYPE_PEAK_OBJECTS},
    {TYPE_PINNED_SPACE, "bytes", "Free space pinned", FAMILY_HEAP, SAMPLING_BY_BYTES,
     .is_free_space = true},
    {TYPE_MAPPED_SPACE, "bytes", "Address space mapped", FAMILY_MAPPINGS, SAMPLING_NONE,
     .accumulates = false},
    {TYPE_MAPPED_RESIDENT, "bytes", "Mapped and resident", FAMILY_MAPPINGS, SAMPLING_NONE,
     .accumulates = false},
    {TYPE_FREED_OBJECTS, "count", "Objects freed", FAMILY_LIFETIMES, SAMPLING_BY_BYTES,
     .accumulates = true},
    {TYPE_TEMPORARY_OBJECTS, "count", "Temporary objects", FAMILY_LIFETIMES, SAMPLING_BY_BYTES,
     .accumulates = true},

    // The names that gperftools and node use.
    {"objects", "count", "Objects in use", FAMILY_HEAP, SAMPLING_BY_BYTES,
     .same_as = "inuse_objects"},
    {"space", "bytes", "Bytes in use", FAMILY_HEAP, SAMPLING_BY_BYTES,
     .counted_by = "objects", .same_as = "inuse_space"},

    // Recordings of time, with Go's names. kind_of gives "samples" the family of the period.
    {"samples", "count", "Samples", FAMILY_UNKNOWN, SAMPLING_BY_TIME, .accumulates = false},
    {"cpu", "nanoseconds", "CPU time", FAMILY_CPU, SAMPLING_BY_TIME, .accumulates = false},
    {"wall", "nanoseconds", "Wall-clock time", FAMILY_WALL, SAMPLING_BY_TIME, .accumulates = false},
    {"goroutine", "count", "Threads", FAMILY_WALL, SAMPLING_NONE, .same_as = "threads"},
    {"contentions", "count", "Waits seen", FAMILY_LOCK, SAMPLING_UNKNOWN, .accumulates = false},
    {"delay", "nanoseconds", "Time waiting for locks", FAMILY_LOCK, SAMPLING_BY_TIME,
     .accumulates = false},
};
// clang-format on

const size_t KIND_COUNT = COUNT_OF(KINDS);

const struct kind *kind_named(const char *name) {
    for (const struct kind *kind = KINDS; kind < KINDS + KIND_COUNT; kind++)
        if (strcasecmp(kind->name, name) == 0)
            return kind;
    return NULL;
}

static const char *type_name(const struct profile *profile, size_t type) {
    return profile_string(profile, profile->types.items[type].name);
}

// The period says how a profile was sampled. One that has no period but holds bytes is a heap too,
// in which every allocation was recorded.
static bool is_sampled_by_bytes(const struct profile *profile) {
    profile_text bytes = profile_find_string(profile, "bytes");
    if (profile->period_type.unit)
        return profile->period_type.unit == bytes;
    ARRAY_EACH (type, profile->types)
        if (type->unit == bytes)
            return true;
    return false;
}

// The row of the period's type, if the period is a time.
static const struct kind *clock_of(const struct profile *profile) {
    const struct kind *kind = kind_named(profile_string(profile, profile->period_type.name));
    const char *unit = profile_string(profile, profile->period_type.unit);
    return kind && strcmp(unit, "nanoseconds") == 0 && kind_is_time(kind) ? kind : NULL;
}

// Go's own profiles of contention are sampled by another rule, and state no time between samples.
static struct kind as_sampled(const struct profile *profile, struct kind kind) {
    if (kind.sampling != SAMPLING_BY_TIME)
        return kind;
    const struct kind *clock = clock_of(profile);
    if (clock && kind.family == FAMILY_UNKNOWN)
        kind.family = clock->family;
    bool has_period = clock && profile->period > 0;
    if (!has_period && !(kind.family == FAMILY_LOCK && profile_fact(profile, FACT_COARSEST_RATE)))
        kind.sampling = SAMPLING_UNKNOWN;
    return kind;
}

struct kind kind_of(const struct profile *profile, size_t type) {
    const char *name = type_name(profile, type);
    const char *unit = profile_string(profile, profile->types.items[type].unit);
    const struct kind *known = kind_named(name);
    bool is_heap = is_sampled_by_bytes(profile);
    if (known && strcmp(known->unit, unit) == 0 &&
        (is_heap || known->sampling != SAMPLING_BY_BYTES))
        return as_sampled(profile, *known);
    return (struct kind){
        .name = name,
        .unit = unit,
        .title = name,
        .family = is_heap ? FAMILY_HEAP : FAMILY_UNKNOWN,
        .sampling = is_heap ? SAMPLING_BY_BYTES : SAMPLING_UNKNOWN,
    };
}

bool profile_has_type(const struct profile *profile, size_t type) {
    return !kind_of(profile, type).accumulates || !profile_fact(profile, FACT_PEAK);
}

size_t find_type(const struct profile *profile, const char *name) {
    for (size_t type = 0; type < profile->types.count; type++)
        if (strcasecmp(type_name(profile, type), name) == 0)
            return profile_has_type(profile, type) ? type : NO_TYPE;
    return NO_TYPE;
}

size_t find_type_or_synonym(const struct profile *profile, const char *name) {
    size_t type = find_type(profile, name);
    for (const struct kind *kind = KINDS; type == NO_TYPE && kind < KINDS + KIND_COUNT; kind++)
        if (kind->same_as && strcasecmp(kind->same_as, name) == 0)
            type = find_type(profile, kind->name);
    return type;
}

void profile_add_kind(struct profile *profile, const struct kind *kind) {
    profile_add_type(profile, kind->name, kind->unit);
}

void profile_set_heap_period(struct profile *profile, int64_t rate) {
    profile->period_type.name = profile_intern(profile, "space");
    profile->period_type.unit = profile_intern(profile, "bytes");
    profile->period = rate;
}
