#include "tools/analysis/merge/merge_tables.h"

#include "dump/profile/heap_profile.h"

#include <stdlib.h>
#include <string.h>

static uint32_t hash_numbers(uint64_t a, uint64_t b, uint64_t c) {
    const uint64_t numbers[] = {a, b, c};
    return hash_bytes(numbers, sizeof numbers);
}

// Passes `item` on.
static uint32_t remember(struct merge_tables *tables, struct hash_index *index, uint32_t hash,
                         uint32_t item) {
    if (!tables->sum->out_of_memory && !hash_index_add(index, hash, item))
        tables->sum->out_of_memory = true;
    return item;
}

profile_text merge_tables_text(struct merge_tables *tables, profile_text in_source) {
    return profile_intern(tables->sum, profile_string(tables->source, in_source));
}

// A build is the same wherever it is installed.
static profile_text identity_of(const struct profile_mapping *mapping) {
    return mapping->build_id ? mapping->build_id : mapping->file;
}

static uint32_t copy_mapping(struct merge_tables *tables, struct profile_mapping mapping) {
    mapping.file = merge_tables_text(tables, mapping.file);
    mapping.build_id = merge_tables_text(tables, mapping.build_id);
    uint64_t size = mapping.limit - mapping.start;
    struct hash_search search = {
        .hash = hash_numbers(identity_of(&mapping), size, mapping.file_offset)};
    while (hash_index_next(&tables->mappings, &search)) {
        struct profile_mapping *known = &tables->sum->mappings.items[search.item];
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
    return remember(tables, &tables->mappings, search.hash,
                    profile_add_mapping(tables->sum, mapping));
}

// Leaves the lines in `tables->lines`, and returns their hash.
static uint32_t gather_lines(struct merge_tables *tables, struct profile_span span) {
    const struct profile *source = tables->source;
    tables->lines.count = 0;
    tables->sum->out_of_memory |= !ARRAY_EXTEND(tables->lines, span.count);
    uint32_t hash = 0;
    for (size_t i = 0; i < tables->lines.count; i++) {
        struct profile_line line = source->lines.items[span.first + i];
        struct profile_function function = source->functions.items[line.function];
        function.name = merge_tables_text(tables, function.name);
        function.system_name = merge_tables_text(tables, function.system_name);
        function.file = merge_tables_text(tables, function.file);
        line.function = profile_add_function(tables->sum, function);
        tables->lines.items[i] = line;
        hash = hash_numbers(hash, line.function, line.number);
    }
    return hash;
}

static bool has_gathered_lines(const struct merge_tables *tables, struct profile_span span) {
    if (span.count != tables->lines.count)
        return false;
    for (size_t i = 0; i < span.count; i++) {
        const struct profile_line *known = &tables->sum->lines.items[span.first + i];
        if (known->function != tables->lines.items[i].function ||
            known->number != tables->lines.items[i].number)
            return false;
    }
    return true;
}

static uint32_t copy_location(struct merge_tables *tables, struct profile_location location) {
    struct profile *sum = tables->sum;
    uint32_t lines_hash = gather_lines(tables, location.lines);
    if (location.mapping != PROFILE_NONE) {
        const struct profile_mapping *mapping = &tables->source->mappings.items[location.mapping];
        location.mapping = copy_mapping(tables, *mapping);
        if (location.address && !sum->out_of_memory)
            location.address += sum->mappings.items[location.mapping].start - mapping->start;
    }
    struct hash_search search = {.hash =
                                     hash_numbers(location.mapping, location.address, lines_hash)};
    while (hash_index_next(&tables->locations, &search)) {
        const struct profile_location *known = &sum->locations.items[search.item];
        if (known->mapping == location.mapping && known->address == location.address &&
            has_gathered_lines(tables, known->lines))
            return search.item;
    }
    location.lines = profile_add_lines(sum, tables->lines.items, tables->lines.count);
    return remember(tables, &tables->locations, search.hash, profile_add_location(sum, location));
}

// Leaves the stack in `tables->frames`, and returns its hash.
static uint32_t gather_frames(struct merge_tables *tables, struct profile_span span) {
    const struct profile *source = tables->source;
    tables->frames.count = 0;
    tables->sum->out_of_memory |= !ARRAY_EXTEND(tables->frames, span.count);
    for (size_t i = 0; i < tables->frames.count; i++) {
        uint32_t location = source->frames.items[span.first + i];
        uint32_t *copy = &tables->copied_locations.items[location];
        if (*copy == PROFILE_NONE)
            *copy = copy_location(tables, source->locations.items[location]);
        tables->frames.items[i] = *copy;
    }
    return hash_bytes(tables->frames.items, tables->frames.count * sizeof(uint32_t));
}

// The index of stacks holds, for each, the first sample that had it; this is about to be added.
static struct profile_span copy_stack(struct merge_tables *tables, struct profile_span span) {
    struct profile *sum = tables->sum;
    struct hash_search search = {.hash = gather_frames(tables, span)};
    size_t count = tables->frames.count;
    if (count == 0)
        return (struct profile_span){0};
    while (hash_index_next(&tables->stacks, &search)) {
        struct profile_span known = sum->samples.items[search.item].frames;
        if (known.count == count && memcmp(&sum->frames.items[known.first], tables->frames.items,
                                           count * sizeof(uint32_t)) == 0)
            return known;
    }
    remember(tables, &tables->stacks, search.hash, sum->samples.count);
    return profile_add_frames(sum, tables->frames.items, count);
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

// Leaves the labels in `tables->labels`, sorted, and returns their hash.
static uint32_t gather_labels(struct merge_tables *tables, struct profile_span span) {
    tables->labels.count = 0;
    uint32_t hash = 0;
    for (size_t i = 0; i < span.count; i++) {
        const struct profile_label *label = &tables->source->labels.items[span.first + i];
        const char *key = profile_string(tables->source, label->key);
        if (!label->text && (strcmp(key, LABEL_BORN) == 0 || strcmp(key, LABEL_MERGED) == 0 ||
                             strcmp(key, LABEL_INHERITED) == 0))
            continue;
        struct profile_label *copy = ARRAY_EXTEND(tables->labels, 1);
        if (!copy) {
            tables->sum->out_of_memory = true;
            break;
        }
        *copy = (struct profile_label){merge_tables_text(tables, label->key),
                                       merge_tables_text(tables, label->text),
                                       merge_tables_text(tables, label->unit), label->number};
        hash += hash_numbers(copy->key, copy->text, copy->number);
    }
    if (tables->labels.count > 1)
        qsort(tables->labels.items, tables->labels.count, sizeof *tables->labels.items,
              compare_labels);
    return hash;
}

static bool has_gathered_labels(const struct merge_tables *tables, struct profile_span span) {
    if (span.count != tables->labels.count)
        return false;
    for (size_t i = 0; i < span.count; i++)
        if (compare_labels(&tables->sum->labels.items[span.first + i], &tables->labels.items[i]))
            return false;
    return true;
}

uint32_t merge_tables_sample(struct merge_tables *tables, const struct profile_sample *in_source) {
    struct profile *sum = tables->sum;
    if (sum->out_of_memory)
        return PROFILE_NONE;
    struct profile_sample sample = {.frames = copy_stack(tables, in_source->frames)};
    uint32_t labels_hash = gather_labels(tables, in_source->labels);
    struct hash_search search = {
        .hash = hash_numbers(sample.frames.first, sample.frames.count, labels_hash)};
    while (hash_index_next(&tables->samples, &search)) {
        const struct profile_sample *known = &sum->samples.items[search.item];
        if (memcmp(&known->frames, &sample.frames, sizeof sample.frames) == 0 &&
            has_gathered_labels(tables, known->labels))
            return search.item;
    }
    sample.labels = profile_add_labels(sum, tables->labels.items, tables->labels.count);
    struct profile_value *zeros = calloc(sum->types.count, sizeof *zeros);
    if (zeros)
        profile_add_sample(sum, sample, zeros);
    sum->out_of_memory |= !zeros;
    free(zeros);
    uint32_t added = remember(tables, &tables->samples, search.hash, sum->samples.count - 1);
    return sum->out_of_memory ? PROFILE_NONE : added;
}

void merge_tables_set_source(struct merge_tables *tables, const struct profile *source) {
    tables->source = source;
    tables->copied_locations.count = 0;
    tables->sum->out_of_memory |= !ARRAY_EXTEND(tables->copied_locations, source->locations.count);
    ARRAY_EACH (copy, tables->copied_locations)
        *copy = PROFILE_NONE;
    if (source->mappings.count)
        copy_mapping(tables, source->mappings.items[0]); // so that a main program comes first
}

void merge_tables_end(struct merge_tables *tables) {
    free(tables->mappings.slots);
    free(tables->locations.slots);
    free(tables->stacks.slots);
    free(tables->samples.slots);
    free(tables->copied_locations.items);
    free(tables->frames.items);
    free(tables->lines.items);
    free(tables->labels.items);
}
