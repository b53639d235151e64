// A profile in memory: pprof's model with indices for ids, and a variance beside each value.
// It knows nothing about heaps; dump/profile/heap_profile.h says what a heap's numbers mean.
//
// These functions allocate, and neither lock nor print. When memory runs out they set
// `out_of_memory` and return a harmless value, so a builder checks once, at its end.
#pragma once

#include "dump/profile/array.h"
#include "dump/profile/string_table.h"

#include <stdint.h>

// An index that refers to nothing.
#define PROFILE_NONE STRING_NONE

// An index into the profile's strings. Equal strings have equal indices, and 0 is "".
typedef uint32_t profile_text;

struct profile_type {
    profile_text name, unit;
};

struct profile_mapping {
    uint64_t start, limit, file_offset;
    profile_text file, build_id;
    bool has_functions, has_files, has_lines, has_inline_frames;
};

struct profile_function {
    profile_text name, system_name, file;
    int64_t start_line;
};

struct profile_line {
    uint32_t function;
    bool is_found_inline; // no file had it: this command has found it in debug information
    int64_t number;
};

// A run of items in one of the profile's pools. Runs may be shared.
struct profile_span {
    uint32_t first, count;
};

struct profile_location {
    uint64_t address;
    uint32_t mapping;          // or PROFILE_NONE
    struct profile_span lines; // the innermost inlined function first; empty without a name
};

struct profile_label {
    profile_text key;
    profile_text text; // 0 for a numeric label
    profile_text unit;
    int64_t number;
};

struct profile_sample {
    struct profile_span frames; // the leaf first
    struct profile_span labels;
};

struct profile_value {
    int64_t amount;
    double variance; // of `amount` as an estimate; 0 when it is exact or nothing is known
};

struct profile {
    ARRAY(struct profile_type) types; // all added before the first sample
    ARRAY(struct profile_sample) samples;
    ARRAY(struct profile_value) values; // types.count for each sample
    ARRAY(uint32_t) frames;             // indices into `locations`
    ARRAY(struct profile_label) labels;
    ARRAY(struct profile_location) locations;
    ARRAY(struct profile_line) lines;
    ARRAY(struct profile_function) functions;
    ARRAY(struct profile_mapping) mappings; // the main program first
    ARRAY(profile_text) comments;
    struct string_table strings;
    struct hash_index function_index; // lets profile_add_function find an equal one

    struct profile_type period_type;
    int64_t period;
    int64_t time_ns, duration_ns;
    profile_text default_type, drop_frames, keep_frames;
    bool lacks_variances; // its file then claims none, and readers estimate them from the period
    bool out_of_memory;
};

// Returns NULL when memory runs out.
struct profile *profile_new(void);
void profile_free(struct profile *profile);

// Copies a string in. The pointer from profile_string lasts as long as the profile.
profile_text profile_intern(struct profile *profile, const char *string);
const char *profile_string(const struct profile *profile, profile_text text);
size_t profile_string_count(const struct profile *profile);
// PROFILE_NONE if the profile has no such string.
profile_text profile_find_string(const struct profile *profile, const char *string);

// What is added is copied, and must not lie in the array that it is added to, which may move.
void profile_add_type(struct profile *profile, const char *name, const char *unit);
uint32_t profile_add_mapping(struct profile *profile, struct profile_mapping mapping);
uint32_t profile_add_location(struct profile *profile, struct profile_location location);
// Returns the index of an equal function if there is one.
uint32_t profile_add_function(struct profile *profile, struct profile_function function);
struct profile_span profile_add_lines(struct profile *profile, const struct profile_line *lines,
                                      size_t count);
struct profile_span profile_add_frames(struct profile *profile, const uint32_t *locations,
                                       size_t count);
struct profile_span profile_add_labels(struct profile *profile, const struct profile_label *labels,
                                       size_t count);
// `values` has one entry for each type.
void profile_add_sample(struct profile *profile, struct profile_sample sample,
                        const struct profile_value *values);

static inline struct profile_value *profile_values(const struct profile *profile, size_t sample) {
    return &profile->values.items[sample * profile->types.count];
}

// The sample's first label with this key, or NULL.
const struct profile_label *profile_find_label(const struct profile *profile, size_t sample,
                                               profile_text key);

void profile_add_comment(struct profile *profile, const char *comment);

// A fact is a comment of the form "key=value". pprof's reports leave out one whose key is
// written with a leading '#'.
__attribute__((format(printf, 3, 4))) void
profile_add_fact(struct profile *profile, const char *key, const char *format, ...);
// Adds a fact unless the profile has the same one already.
void profile_add_fact_once(struct profile *profile, const char *key, const char *value);
// The value of the first fact with this key, with or without its '#', or NULL.
const char *profile_fact(const struct profile *profile, const char *key);
// The same for a key that repeats. Start with a `position` of 0.
const char *profile_next_fact(const struct profile *profile, const char *key, size_t *position);
