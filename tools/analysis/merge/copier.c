#include "tools/analysis/merge/copier.h"

#include "dump/profile/address_name.h"
#include "tools/analysis/stats/label_sums.h"
#include "tools/base/memory.h"
#include "tools/base/text.h"

#include <stdlib.h>
#include <string.h>

static uint32_t hash_numbers(uint64_t a, uint64_t b, uint64_t c) {
    const uint64_t numbers[] = {a, b, c};
    return hash_bytes(numbers, sizeof numbers);
}

// Adds `item` to an index, and returns it.
static uint32_t remember(struct copier *copier, struct hash_index *index, uint32_t hash,
                         uint32_t item) {
    if (!copier->copy->out_of_memory && !hash_index_add(index, hash, item))
        copier->copy->out_of_memory = true;
    return item;
}

static profile_text add_text(struct copier *copier, const char *text) {
    if (!copier->rules.for_stores)
        return profile_intern(copier->copy, text);
    char *valid = utf8_text(text);
    copier->copy->out_of_memory |= !valid;
    profile_text added = valid ? profile_intern(copier->copy, valid) : 0;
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
    uint64_t size = mapping.limit - mapping.start;
    struct hash_search search = {
        .hash = hash_numbers(identity_of(&mapping), size, mapping.file_offset)};
    while (hash_index_next(&copier->mappings, &search)) {
        struct profile_mapping *known = &copier->copy->mappings.items[search.item];
        if (identity_of(known) != identity_of(&mapping) || known->limit - known->start != size ||
            known->file_offset != mapping.file_offset)
            continue;
        // pprof would overwrite the names of a mapping that is not marked as having them.
        known->has_functions |= mapping.has_functions;
        known->has_files |= mapping.has_files;
        known->has_lines |= mapping.has_lines;
        known->has_inline_frames |= mapping.has_inline_frames;
        return search.item;
    }
    return remember(copier, &copier->mappings, search.hash,
                    profile_add_mapping(copier->copy, mapping));
}

// Leaves the lines in `copier->lines`, and returns their hash.
static uint32_t gather_lines(struct copier *copier, struct profile_span span) {
    const struct profile *source = copier->source;
    copier->lines.count = 0;
    copier->copy->out_of_memory |= !ARRAY_EXTEND(copier->lines, span.count);
    uint32_t hash = 0;
    for (size_t i = 0; i < copier->lines.count; i++) {
        struct profile_line line = source->lines.items[span.first + i];
        struct profile_function function = source->functions.items[line.function];
        function.name = copier_text(copier, function.name);
        function.system_name = copier_text(copier, function.system_name);
        function.file = copier_text(copier, function.file);
        line.function = profile_add_function(copier->copy, function);
        copier->lines.items[i] = line;
        hash = hash_numbers(hash, line.function, line.number);
    }
    return hash;
}

// The same for one line of a function that has only a name.
static uint32_t gather_name(struct copier *copier, const char *name) {
    struct profile_function function = {.name = add_text(copier, name)};
    struct profile_line line = {.function = profile_add_function(copier->copy, function)};
    copier->lines.count = 0;
    if (APPEND(copier->lines))
        copier->lines.items[0] = line;
    else
        copier->copy->out_of_memory = true;
    return hash_numbers(0, line.function, 0);
}

static bool has_gathered_lines(const struct copier *copier, struct profile_span span) {
    if (span.count != copier->lines.count)
        return false;
    for (size_t i = 0; i < span.count; i++) {
        const struct profile_line *known = &copier->copy->lines.items[span.first + i];
        if (known->function != copier->lines.items[i].function ||
            known->number != copier->lines.items[i].number)
            return false;
    }
    return true;
}

// The location's lines are those that were gathered last.
static uint32_t find_or_add_location(struct copier *copier, struct profile_location location,
                                     uint32_t lines_hash) {
    struct profile *copy = copier->copy;
    struct hash_search search = {.hash =
                                     hash_numbers(location.mapping, location.address, lines_hash)};
    while (hash_index_next(&copier->locations, &search)) {
        const struct profile_location *known = &copy->locations.items[search.item];
        if (known->mapping == location.mapping && known->address == location.address &&
            has_gathered_lines(copier, known->lines))
            return search.item;
    }
    location.lines = profile_add_lines(copy, copier->lines.items, copier->lines.count);
    return remember(copier, &copier->locations, search.hash, profile_add_location(copy, location));
}

static uint32_t copy_location(struct copier *copier, struct profile_location location) {
    char name[ADDRESS_NAME_BYTES];
    uint32_t lines_hash = location.lines.count || !copier->rules.for_stores
                              ? gather_lines(copier, location.lines)
                              : gather_name(copier, address_name(copier->source, &location, name));
    if (location.mapping != PROFILE_NONE) {
        const struct profile_mapping *mapping = &copier->source->mappings.items[location.mapping];
        location.mapping = copy_mapping(copier, *mapping);
        if (location.address && !copier->copy->out_of_memory)
            location.address +=
                copier->copy->mappings.items[location.mapping].start - mapping->start;
    }
    return find_or_add_location(copier, location, lines_hash);
}

// Pyroscope looks up every location's mapping, so this one has the program's.
static uint32_t other_location(struct copier *copier) {
    struct profile_location location = {.mapping = copier->copy->mappings.count ? 0 : PROFILE_NONE};
    return find_or_add_location(copier, location, gather_name(copier, FRAME_OTHER));
}

// Leaves the stack in `copier->frames`, and returns its hash.
static uint32_t gather_frames(struct copier *copier, struct profile_span span) {
    const struct profile *source = copier->source;
    copier->frames.count = 0;
    bool is_other = span.count == 0 && copier->rules.for_stores;
    copier->copy->out_of_memory |= !ARRAY_EXTEND(copier->frames, span.count + is_other);
    if (is_other && copier->frames.count)
        copier->frames.items[0] = other_location(copier);
    for (size_t i = 0; !is_other && i < copier->frames.count; i++) {
        uint32_t location = source->frames.items[span.first + i];
        uint32_t *copy = &copier->copied_locations.items[location];
        if (*copy == PROFILE_NONE)
            *copy = copy_location(copier, source->locations.items[location]);
        copier->frames.items[i] = *copy;
    }
    return hash_bytes(copier->frames.items, copier->frames.count * sizeof(uint32_t));
}

// Samples with equal stacks share their frames. The index finds a stack by the first sample that
// had it, which for a new stack is the one that the caller is about to add.
static struct profile_span copy_stack(struct copier *copier, struct profile_span span) {
    struct profile *copy = copier->copy;
    struct hash_search search = {.hash = gather_frames(copier, span)};
    size_t count = copier->frames.count;
    if (count == 0)
        return (struct profile_span){0};
    while (hash_index_next(&copier->stacks, &search)) {
        struct profile_span known = copy->samples.items[search.item].frames;
        if (known.count == count && memcmp(&copy->frames.items[known.first], copier->frames.items,
                                           count * sizeof(uint32_t)) == 0)
            return known;
    }
    remember(copier, &copier->stacks, search.hash, copy->samples.count);
    return profile_add_frames(copy, copier->frames.items, count);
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

// Leaves the labels in `copier->labels`, sorted, and returns their hash.
static uint32_t gather_labels(struct copier *copier, struct profile_span span) {
    copier->labels.count = 0;
    uint32_t hash = 0;
    for (size_t i = 0; i < span.count; i++) {
        const struct profile_label *label = &copier->source->labels.items[span.first + i];
        if (!is_kept(copier, label))
            continue;
        struct profile_label *copy = APPEND(copier->labels);
        if (!copy) {
            copier->copy->out_of_memory = true;
            break;
        }
        *copy = (struct profile_label){copier_text(copier, label->key),
                                       copier_text(copier, label->text),
                                       copier_text(copier, label->unit), label->number};
        hash += hash_numbers(copy->key, copy->text, copy->number);
    }
    if (copier->labels.count > 1)
        qsort(copier->labels.items, copier->labels.count, sizeof *copier->labels.items,
              compare_labels);
    return hash;
}

static bool has_gathered_labels(const struct copier *copier, struct profile_span span) {
    if (span.count != copier->labels.count)
        return false;
    for (size_t i = 0; i < span.count; i++)
        if (compare_labels(&copier->copy->labels.items[span.first + i], &copier->labels.items[i]))
            return false;
    return true;
}

uint32_t copier_sample(struct copier *copier, const struct profile_sample *in_source) {
    struct profile *copy = copier->copy;
    if (copy->out_of_memory)
        return PROFILE_NONE;
    struct profile_sample sample = {.frames = copy_stack(copier, in_source->frames)};
    uint32_t labels_hash = gather_labels(copier, in_source->labels);
    struct hash_search search = {
        .hash = hash_numbers(sample.frames.first, sample.frames.count, labels_hash)};
    while (hash_index_next(&copier->samples, &search)) {
        const struct profile_sample *known = &copy->samples.items[search.item];
        if (memcmp(&known->frames, &sample.frames, sizeof sample.frames) == 0 &&
            has_gathered_labels(copier, known->labels))
            return search.item;
    }
    sample.labels = profile_add_labels(copy, copier->labels.items, copier->labels.count);
    struct profile_value *zeros = calloc(copy->types.count, sizeof *zeros);
    if (zeros)
        profile_add_sample(copy, sample, zeros);
    copy->out_of_memory |= !zeros;
    free(zeros);
    uint32_t added = remember(copier, &copier->samples, search.hash, copy->samples.count - 1);
    return copy->out_of_memory ? PROFILE_NONE : added;
}

void copier_set_source(struct copier *copier, const struct profile *source) {
    copier->source = source;
    copier->copied_locations.count = 0;
    copier->copy->out_of_memory |= !ARRAY_EXTEND(copier->copied_locations, source->locations.count);
    ARRAY_EACH (copy, copier->copied_locations)
        *copy = PROFILE_NONE;
    if (source->mappings.count)
        copy_mapping(copier, source->mappings.items[0]); // so that a main program comes first
}

void copier_end(struct copier *copier) {
    free(copier->mappings.slots);
    free(copier->locations.slots);
    free(copier->stacks.slots);
    free(copier->samples.slots);
    free(copier->copied_locations.items);
    free(copier->frames.items);
    free(copier->lines.items);
    free(copier->labels.items);
}
