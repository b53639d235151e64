#include "dump/profile/profile.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Appends `n` items to one of the profile's arrays, and gives the span that they take.
#define APPEND(profile, array, source, n)                                                          \
    copy_into(profile, (array).count + (n) < PROFILE_NONE ? ARRAY_EXTEND(array, n) : NULL, source, \
              n, sizeof *(source), &(array).count)

static struct profile_span copy_into(struct profile *profile, void *room, const void *source,
                                     size_t count, size_t item_size, const size_t *total) {
    if (!room) {
        profile->out_of_memory = true;
        return (struct profile_span){0};
    }
    if (count)
        memcpy(room, source, count * item_size);
    return (struct profile_span){*total - count, count};
}

profile_text profile_intern(struct profile *profile, const char *string) {
    profile_text text = string_table_add(&profile->strings, string);
    profile->out_of_memory |= profile->strings.out_of_memory;
    return text;
}

const char *profile_string(const struct profile *profile, profile_text text) {
    return string_table_get(&profile->strings, text);
}

size_t profile_string_count(const struct profile *profile) {
    return string_table_count(&profile->strings);
}

profile_text profile_find_string(const struct profile *profile, const char *string) {
    return string_table_find(&profile->strings, string);
}

struct profile *profile_new(void) {
    return calloc(1, sizeof(struct profile));
}

void profile_free(struct profile *profile) {
    if (!profile)
        return;
    string_table_end(&profile->strings);
    free(profile->function_index.slots);
    free(profile->types.items);
    free(profile->samples.items);
    free(profile->values.items);
    free(profile->frames.items);
    free(profile->labels.items);
    free(profile->locations.items);
    free(profile->lines.items);
    free(profile->functions.items);
    free(profile->mappings.items);
    free(profile->comments.items);
    free(profile);
}

void profile_add_type(struct profile *profile, const char *name, const char *unit) {
    struct profile_type type = {profile_intern(profile, name), profile_intern(profile, unit)};
    APPEND(profile, profile->types, &type, 1);
}

static uint32_t index_of(struct profile_span added) {
    return added.count ? added.first : PROFILE_NONE;
}

uint32_t profile_add_mapping(struct profile *profile, struct profile_mapping mapping) {
    return index_of(APPEND(profile, profile->mappings, &mapping, 1));
}

uint32_t profile_add_location(struct profile *profile, struct profile_location location) {
    return index_of(APPEND(profile, profile->locations, &location, 1));
}

uint32_t profile_add_function(struct profile *profile, struct profile_function function) {
    struct hash_index *index = &profile->function_index;
    int64_t key[] = {function.name, function.system_name, function.file, function.start_line};
    struct hash_search search = {.hash = hash_bytes(key, sizeof key)};
    while (hash_index_next(index, &search)) {
        const struct profile_function *known = &profile->functions.items[search.item];
        if (known->name == function.name && known->system_name == function.system_name &&
            known->file == function.file && known->start_line == function.start_line)
            return search.item;
    }
    uint32_t added = index_of(APPEND(profile, profile->functions, &function, 1));
    if (added != PROFILE_NONE && !hash_index_add(index, search.hash, added))
        profile->out_of_memory = true;
    return added;
}

struct profile_span profile_add_lines(struct profile *profile, const struct profile_line *lines,
                                      size_t count) {
    return APPEND(profile, profile->lines, lines, count);
}

struct profile_span profile_add_frames(struct profile *profile, const uint32_t *locations,
                                       size_t count) {
    return APPEND(profile, profile->frames, locations, count);
}

struct profile_span profile_add_labels(struct profile *profile, const struct profile_label *labels,
                                       size_t count) {
    return APPEND(profile, profile->labels, labels, count);
}

void profile_add_sample(struct profile *profile, struct profile_sample sample,
                        const struct profile_value *values) {
    APPEND(profile, profile->values, values, profile->types.count);
    if (!profile->out_of_memory)
        APPEND(profile, profile->samples, &sample, 1);
}

const struct profile_label *profile_find_label(const struct profile *profile, size_t sample,
                                               profile_text key) {
    struct profile_span labels = profile->samples.items[sample].labels;
    for (uint32_t i = labels.first; i < labels.first + labels.count; i++)
        if (profile->labels.items[i].key == key)
            return &profile->labels.items[i];
    return NULL;
}

void profile_add_comment(struct profile *profile, const char *comment) {
    profile_text text = profile_intern(profile, comment);
    APPEND(profile, profile->comments, &text, 1);
}

void profile_add_fact(struct profile *profile, const char *key, const char *format, ...) {
    char *value, *comment;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&value, format, arguments);
    va_end(arguments);
    if (length < 0) {
        profile->out_of_memory = true;
        return;
    }
    if (asprintf(&comment, "%s=%s", key, value) < 0) {
        profile->out_of_memory = true;
    } else {
        profile_add_comment(profile, comment);
        free(comment);
    }
    free(value);
}

const char *profile_next_fact(const struct profile *profile, const char *key, size_t *position) {
    key += *key == '#';
    size_t length = strlen(key);
    while (*position < profile->comments.count) {
        const char *comment = profile_string(profile, profile->comments.items[(*position)++]);
        comment += *comment == '#';
        if (strncmp(comment, key, length) == 0 && comment[length] == '=')
            return comment + length + 1;
    }
    return NULL;
}

const char *profile_fact(const struct profile *profile, const char *key) {
    size_t position = 0;
    return profile_next_fact(profile, key, &position);
}

void profile_add_fact_once(struct profile *profile, const char *key, const char *value) {
    size_t position = 0;
    for (const char *known; (known = profile_next_fact(profile, key, &position));)
        if (strcmp(known, value) == 0)
            return;
    profile_add_fact(profile, key, "%s", value);
}
