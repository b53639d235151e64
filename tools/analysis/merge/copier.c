#include "tools/analysis/merge/copier.h"

#include "dump/profile/address_name.h"
#include "tools/analysis/stats/label_sums.h"
#include "tools/base/input_limits.h"
#include "tools/base/memory.h"
#include "tools/base/text.h"

#include <stdlib.h>

static profile_text add_text(struct copier *copier, const char *text) {
    if (!copier->rules.for_stores)
        return profile_intern(copier->copy, text);
    char *valid = utf8_text(text);
    profile_text added = profile_intern(copier->copy, valid);
    free(valid);
    return added;
}

profile_text copier_text(struct copier *copier, profile_text in_source) {
    return in_source ? add_text(copier, profile_string(copier->source, in_source)) : 0;
}

// Goes by the build id where there is one, since machines may keep one build under different paths.
static profile_text identity_of(const struct profile_mapping *mapping) {
    return mapping->build_id ? mapping->build_id : mapping->file;
}

static uint32_t copy_mapping(struct copier *copier, struct profile_mapping mapping) {
    mapping.file = copier_text(copier, mapping.file);
    mapping.build_id = copier_text(copier, mapping.build_id);
    const uint64_t key[] = {identity_of(&mapping), mapping.limit - mapping.start,
                            mapping.file_offset};
    uint32_t number = key_table_add(&copier->mappings, key, sizeof key);
    if (number == copier->copy->mappings.count)
        return profile_add_mapping(copier->copy, mapping);
    // pprof would overwrite the names of a mapping that is not marked as having them.
    struct profile_mapping *known = &copier->copy->mappings.items[number];
    known->has_functions |= mapping.has_functions;
    known->has_files |= mapping.has_files;
    known->has_lines |= mapping.has_lines;
    known->has_inline_frames |= mapping.has_inline_frames;
    return number;
}

// Leaves the lines in `copier->lines`.
static void gather_lines(struct copier *copier, struct profile_span span) {
    const struct profile *source = copier->source;
    copier->lines.count = 0;
    ARRAY_EXTEND(copier->lines, span.count);
    for (size_t i = 0; i < copier->lines.count; i++) {
        struct profile_line line = source->lines.items[span.first + i];
        struct profile_function function = source->functions.items[line.function];
        function.name = copier_text(copier, function.name);
        function.system_name = copier_text(copier, function.system_name);
        function.file = copier_text(copier, function.file);
        line.function = profile_add_function(copier->copy, function);
        copier->lines.items[i] = line;
    }
}

// The same for one line of a function that has only a name.
static void gather_name(struct copier *copier, const char *name) {
    struct profile_function function = {.name = add_text(copier, name)};
    struct profile_line line = {.function = profile_add_function(copier->copy, function)};
    copier->lines.count = 0;
    *APPEND(copier->lines) = line;
}

// The location's lines are those that were gathered last.
static uint32_t find_or_add_location(struct copier *copier, struct profile_location location) {
    copier->key.count = 0;
    *APPEND(copier->key) = location.mapping;
    *APPEND(copier->key) = location.address;
    ARRAY_EACH (line, copier->lines) {
        *APPEND(copier->key) = line->function;
        *APPEND(copier->key) = line->number;
    }
    uint32_t number =
        key_table_add(&copier->locations, copier->key.items, copier->key.count * sizeof(uint64_t));
    if (number < copier->copy->locations.count)
        return number;
    location.lines = profile_add_lines(copier->copy, copier->lines.items, copier->lines.count);
    return profile_add_location(copier->copy, location);
}

static uint32_t copy_location(struct copier *copier, struct profile_location location) {
    char name[ADDRESS_NAME_BYTES];
    if (location.lines.count || !copier->rules.for_stores)
        gather_lines(copier, location.lines);
    else
        gather_name(copier, address_name(copier->source, &location, name));
    if (location.mapping != PROFILE_NONE) {
        const struct profile_mapping *mapping = &copier->source->mappings.items[location.mapping];
        location.mapping = copy_mapping(copier, *mapping);
        if (location.address)
            location.address +=
                copier->copy->mappings.items[location.mapping].start - mapping->start;
    }
    return find_or_add_location(copier, location);
}

// Pyroscope looks up every location's mapping, so this one has the program's.
static uint32_t other_location(struct copier *copier) {
    struct profile_location location = {.mapping = copier->copy->mappings.count ? 0 : PROFILE_NONE};
    gather_name(copier, FRAME_OTHER);
    return find_or_add_location(copier, location);
}

// Leaves the stack in `copier->frames`.
static void gather_frames(struct copier *copier, struct profile_span span) {
    const struct profile *source = copier->source;
    copier->frames.count = 0;
    bool is_other = span.count == 0 && copier->rules.for_stores;
    ARRAY_EXTEND(copier->frames, span.count + is_other);
    if (is_other)
        copier->frames.items[0] = other_location(copier);
    for (size_t i = 0; !is_other && i < copier->frames.count; i++) {
        uint32_t location = source->frames.items[span.first + i];
        uint32_t *copy = &copier->copied_locations.items[location];
        if (*copy == PROFILE_NONE)
            *copy = copy_location(copier, source->locations.items[location]);
        copier->frames.items[i] = *copy;
    }
}

// Samples with equal stacks share their frames. Returns the stack's number.
static uint32_t copy_stack(struct copier *copier, struct profile_span span) {
    gather_frames(copier, span);
    size_t count = copier->frames.count;
    uint32_t number =
        key_table_add(&copier->stacks, copier->frames.items, count * sizeof(uint32_t));
    if (number == copier->copied_stacks.count)
        *APPEND(copier->copied_stacks) =
            profile_add_frames(copier->copy, copier->frames.items, count);
    return number;
}

static int compare_labels(const void *left, const void *right) {
    const struct profile_label *a = left, *b = right;
    const int64_t of_a[] = {a->key, a->text, a->unit, a->number};
    const int64_t of_b[] = {b->key, b->text, b->unit, b->number};
    for (size_t i = 0; i < COUNT_OF(of_a); i++)
        if (of_a[i] != of_b[i])
            return of_a[i] < of_b[i] ? -1 : 1;
    return 0;
}

static bool is_kept(const struct copier *copier, const struct profile_label *label) {
    if (copier->rules.labels == KEEP_TEXT_LABELS)
        return label->text && label->key;
    return copier->rules.labels == KEEP_ALL_LABELS || !is_bookkeeping_label(copier->source, label);
}

// Leaves the labels in `copier->labels`, sorted.
static void gather_labels(struct copier *copier, struct profile_span span) {
    copier->labels.count = 0;
    for (size_t i = 0; i < span.count; i++) {
        const struct profile_label *label = &copier->source->labels.items[span.first + i];
        if (!is_kept(copier, label))
            continue;
        struct profile_label *copy = APPEND(copier->labels);
        *copy = (struct profile_label){copier_text(copier, label->key),
                                       copier_text(copier, label->text),
                                       copier_text(copier, label->unit), label->number};
    }
    SORT(copier->labels, compare_labels);
}

uint32_t copier_sample(struct copier *copier, const struct profile_sample *in_source) {
    static const struct profile_value ZEROS[INPUT_MAX_TYPES];
    uint32_t stack = copy_stack(copier, in_source->frames);
    gather_labels(copier, in_source->labels);
    copier->key.count = 0;
    uint64_t *key = ARRAY_EXTEND(copier->key, 1 + 3 * copier->labels.count);
    *key++ = stack;
    ARRAY_EACH (label, copier->labels) {
        *key++ = (uint64_t)label->key << 32 | label->text;
        *key++ = label->unit;
        *key++ = label->number;
    }
    uint32_t number =
        key_table_add(&copier->samples, copier->key.items, copier->key.count * sizeof *key);
    if (number == copier->copy->samples.count) {
        struct profile_span labels =
            profile_add_labels(copier->copy, copier->labels.items, copier->labels.count);
        profile_add_sample(copier->copy,
                           (struct profile_sample){copier->copied_stacks.items[stack], labels},
                           ZEROS);
    }
    return number;
}

void copier_set_source(struct copier *copier, const struct profile *source) {
    copier->source = source;
    copier->copied_locations.count = 0;
    ARRAY_EXTEND(copier->copied_locations, source->locations.count);
    ARRAY_EACH (copy, copier->copied_locations)
        *copy = PROFILE_NONE;
    if (source->mappings.count)
        copy_mapping(copier, source->mappings.items[0]); // so that a main program comes first
}

void copier_end(struct copier *copier) {
    key_table_end(&copier->mappings);
    key_table_end(&copier->locations);
    key_table_end(&copier->stacks);
    key_table_end(&copier->samples);
    free(copier->copied_locations.items);
    free(copier->copied_stacks.items);
    free(copier->key.items);
    free(copier->frames.items);
    free(copier->lines.items);
    free(copier->labels.items);
}
