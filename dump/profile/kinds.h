// The table of kinds: what each sample type measures, and how it was sampled. Code that needs to
// know either asks here, and never judges by a type's name or unit. A new type is a new row in
// kinds.c. Only profile_add_kind allocates, and nothing here locks or prints.
#pragma once

#include "dump/profile/heap_profile.h"
#include "dump/profile/profile.h"

#define NO_TYPE SIZE_MAX

enum sampling_method {
    SAMPLING_UNKNOWN,  // so no interval can be given
    SAMPLING_NONE,     // everything was recorded, and the figures are exact
    SAMPLING_BY_BYTES, // a pick every `period` allocated bytes, on average
    SAMPLING_BY_TIME,  // a look at each thread every so many nanoseconds
};

// What the stacks of a type are the stacks of.
enum kind_family {
    FAMILY_UNKNOWN,
    FAMILY_HEAP,      // calls of malloc and its relatives
    FAMILY_LIFETIMES, // the same, of objects that have been freed
    FAMILY_MAPPINGS,  // calls of mmap and mremap
    FAMILY_CPU,       // threads that were on a processor
    FAMILY_WALL,      // threads, whether they ran or waited
    FAMILY_LOCK,      // threads that waited for a lock
};

struct kind {
    const char *name, *unit; // as a pprof file has them
    const char *title;       // what a page calls it
    enum kind_family family;
    enum sampling_method sampling;
    bool accumulates;       // it only grows while a process runs, unlike a level that can fall
    bool is_peak;           // it is of the high-water mark, and not of the profile's moment
    bool is_free_space;     // it is what objects keep resident, and not what they take
    const char *counted_by; // the type that counts the objects or events behind this one, or NULL
    const char *same_as;    // our name for the same thing, where this is another tool's; or NULL
};

// The rows of the table. The first are Go's four, numbered by enum heap_type.
extern const struct kind KINDS[];
extern const size_t KIND_COUNT;

// The row with this name, in any letter case, or NULL.
const struct kind *kind_named(const char *name);

// Describes one of a profile's columns. A type that the table does not know gets its own name for a
// title, and is taken as sampled by bytes only if the profile says so. The strings may be the
// profile's.
struct kind kind_of(const struct profile *profile, size_t type);

static inline bool kind_is_time(const struct kind *kind) {
    return kind->family == FAMILY_CPU || kind->family == FAMILY_WALL || kind->family == FAMILY_LOCK;
}

// False for a column that only keeps the others in their place, and holds no measurement: the
// alloc_* of a peak. A loop over a profile's types must pass over those.
bool profile_has_type(const struct profile *profile, size_t type);

// The first column with this name, in any letter case, or NO_TYPE if the profile lacks the type.
size_t find_type(const struct profile *profile, const char *name);
// The same, but another tool's name also does: gperftools' "space" for "inuse_space".
size_t find_type_or_synonym(const struct profile *profile, const char *name);

// Adds a column. All are added before the first sample.
void profile_add_kind(struct profile *profile, const struct kind *kind);
// Gives a profile the period of a heap that was sampled every `rate` bytes.
void profile_set_heap_period(struct profile *profile, int64_t rate);
