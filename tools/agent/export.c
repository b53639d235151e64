#include "tools/agent/export.h"

#include "dump/profile/address_name.h"
#include "dump/profile/pprof_write.h"
#include "tools/output/text.h"

#include <stdlib.h>

// Each table gives the copy's index plus 1 for an index of the source, or 0 before it is copied.
struct copier {
    const struct profile *source;
    const struct export_form *form;
    struct profile *copy;
    enum heap_type columns[HEAP_TYPE_COUNT]; // of the copy
    uint32_t *texts, *mappings, *locations;
    ARRAY(uint32_t) frames; // of the row that is being copied
};

bool site_has_values(const struct site *row, const struct export_form *form) {
    for (enum heap_type type = form->first_type; type <= form->last_type; type++)
        if (row->totals.amounts[type])
            return true;
    return false;
}

static profile_text add_text(struct profile *copy, const char *text) {
    char *valid = utf8_text(text);
    copy->out_of_memory |= !valid;
    profile_text added = valid ? profile_intern(copy, valid) : 0;
    free(valid);
    return added;
}

static profile_text copy_text(struct copier *copier, profile_text text) {
    if (!copier->texts[text])
        copier->texts[text] = add_text(copier->copy, profile_string(copier->source, text)) + 1;
    return copier->texts[text] - 1;
}

static uint32_t copy_mapping(struct copier *copier, uint32_t index) {
    if (index == PROFILE_NONE)
        return index;
    if (!copier->mappings[index]) {
        struct profile_mapping mapping = copier->source->mappings.items[index];
        mapping.file = copy_text(copier, mapping.file);
        mapping.build_id = copy_text(copier, mapping.build_id);
        copier->mappings[index] = profile_add_mapping(copier->copy, mapping) + 1;
    }
    return copier->mappings[index] - 1;
}

static struct profile_span line_named(struct profile *copy, const char *name) {
    struct profile_function function = {.name = add_text(copy, name)};
    struct profile_line line = {.function = profile_add_function(copy, function)};
    return profile_add_lines(copy, &line, 1);
}

static struct profile_span copy_lines(struct copier *copier, struct profile_span lines) {
    struct profile_span copied = {.first = copier->copy->lines.count};
    for (uint32_t i = 0; i < lines.count; i++) {
        struct profile_line line = copier->source->lines.items[lines.first + i];
        struct profile_function function = copier->source->functions.items[line.function];
        function.name = copy_text(copier, function.name);
        function.system_name = copy_text(copier, function.system_name);
        function.file = copy_text(copier, function.file);
        line.function = profile_add_function(copier->copy, function);
        copied.count += profile_add_lines(copier->copy, &line, 1).count;
    }
    return copied;
}

static uint32_t copy_location(struct copier *copier, uint32_t index) {
    if (!copier->locations[index]) {
        struct profile_location location = copier->source->locations.items[index];
        char name[ADDRESS_NAME_BYTES];
        location.lines =
            location.lines.count || !copier->form->names_every_frame
                ? copy_lines(copier, location.lines)
                : line_named(copier->copy, address_name(copier->source, &location, name));
        location.mapping = copy_mapping(copier, location.mapping);
        copier->locations[index] = profile_add_location(copier->copy, location) + 1;
    }
    return copier->locations[index] - 1;
}

static struct profile_span copy_frames(struct copier *copier, struct profile_span frames) {
    struct profile *copy = copier->copy;
    if (!frames.count) {
        // Pyroscope looks up every location's mapping, so this one has the program's.
        uint32_t other = profile_add_location(
            copy, (struct profile_location){.mapping = copy->mappings.count ? 0 : PROFILE_NONE,
                                            .lines = line_named(copy, FRAME_OTHER)});
        return profile_add_frames(copy, &other, 1);
    }
    copier->frames.count = 0;
    uint32_t *locations = ARRAY_EXTEND(copier->frames, frames.count);
    copy->out_of_memory |= !locations;
    for (uint32_t i = 0; locations && i < frames.count; i++)
        locations[i] = copy_location(copier, copier->source->frames.items[frames.first + i]);
    return profile_add_frames(copy, locations, locations ? frames.count : 0);
}

static struct profile_span copy_text_labels(struct copier *copier, struct profile_span labels) {
    struct profile_span copied = {.first = copier->copy->labels.count};
    for (uint32_t i = 0; i < labels.count; i++) {
        const struct profile_label *label = &copier->source->labels.items[labels.first + i];
        if (!label->text || !label->key)
            continue;
        struct profile_label added = {.key = copy_text(copier, label->key),
                                      .text = copy_text(copier, label->text)};
        copied.count += profile_add_labels(copier->copy, &added, 1).count;
    }
    return copied;
}

static void copy_row(struct copier *copier, const struct site *row) {
    struct profile_value values[HEAP_TYPE_COUNT] = {0};
    for (size_t column = 0; column < copier->copy->types.count; column++)
        values[column].amount = row->totals.amounts[copier->columns[column]];
    struct profile_sample sample = {copy_frames(copier, row->sample.frames),
                                    copy_text_labels(copier, row->sample.labels)};
    profile_add_sample(copier->copy, sample, values);
}

// FACT_RUN stays behind: without birth times, two of these files cannot be paired.
static void copy_facts(struct copier *copier) {
    static const char *const keys[] = {FACT_PROGRAM, FACT_PID, FACT_HOST, FACT_WARNING};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        size_t position = 0;
        for (const char *value; (value = profile_next_fact(copier->source, keys[i], &position));) {
            char *valid = utf8_text(value);
            if (valid)
                profile_add_fact(copier->copy, keys[i], "%s", valid);
            free(valid);
        }
    }
}

static void describe(struct copier *copier) {
    const struct export_form *form = copier->form;
    struct profile *copy = copier->copy;
    for (enum heap_type type = form->first_type; type <= form->last_type; type++) {
        if (!has_heap_type(copier->source, type))
            continue;
        copier->columns[copy->types.count] = type;
        profile_add_kind(copy, &KINDS[type]);
        if (type == form->default_type)
            copy->default_type = profile_intern(copy, KINDS[type].name);
    }
    profile_set_heap_period(copy, copier->source->period);
    copy->lacks_variances = true;
    copy->time_ns = form->time_ns;
    copy->duration_ns = form->duration_ns;
    copy_facts(copier);
    if (copier->source->mappings.count)
        copy_mapping(copier, 0); // the program comes first
}

bool export_rows(const struct profile *source, const struct site *rows, size_t count,
                 const struct export_form *form, struct encoded *file) {
    struct copier copier = {
        .source = source,
        .form = form,
        .copy = profile_new(),
        .texts = calloc(profile_string_count(source) + 1, sizeof(uint32_t)),
        .mappings = calloc(source->mappings.count + 1, sizeof(uint32_t)),
        .locations = calloc(source->locations.count + 1, sizeof(uint32_t)),
    };
    bool ok = copier.copy && copier.texts && copier.mappings && copier.locations;
    if (ok) {
        describe(&copier);
        for (size_t i = 0; i < count; i++)
            if (site_has_values(&rows[i], form))
                copy_row(&copier, &rows[i]);
        ok = !copier.copy->out_of_memory &&
             pprof_encode(copier.copy, &file->bytes, &file->size) == 0;
    }
    profile_free(copier.copy);
    free(copier.texts);
    free(copier.mappings);
    free(copier.locations);
    free(copier.frames.items);
    return ok;
}
