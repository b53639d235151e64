#include "dump/profile/profile.h"

#include "dump/profile/hash_index.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TEXT_BLOCK_BYTES = 32768 };

// Strings are kept in blocks that never move.
struct text_block {
    struct text_block *previous;
    size_t used, size;
    char text[];
};

struct profile_strings {
    ARRAY(const char *) list;
    struct text_block *block;
    struct hash_index index;
    struct hash_index function_index; // here, since a function is no more than its strings
};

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

static const char *store_text(struct profile_strings *strings, const char *string, size_t size) {
    struct text_block *block = strings->block;
    if (!block || block->size - block->used < size) {
        size_t room = size > TEXT_BLOCK_BYTES ? size : TEXT_BLOCK_BYTES;
        block = malloc(sizeof *block + room);
        if (!block)
            return NULL;
        *block = (struct text_block){.previous = strings->block, .size = room};
        strings->block = block;
    }
    block->used += size;
    return memcpy(block->text + block->used - size, string, size);
}

profile_text profile_intern(struct profile *profile, const char *string) {
    struct profile_strings *strings = profile->strings;
    size_t length = strlen(string);
    struct hash_search search = {.hash = hash_bytes(string, length)};
    while (hash_index_next(&strings->index, &search))
        if (strcmp(strings->list.items[search.item], string) == 0)
            return search.item;

    const char *copy = store_text(strings, string, length + 1);
    const char **entry = copy ? ARRAY_EXTEND(strings->list, 1) : NULL;
    if (entry)
        *entry = copy;
    if (!entry || !hash_index_add(&strings->index, search.hash, strings->list.count - 1)) {
        profile->out_of_memory = true;
        return 0;
    }
    return strings->list.count - 1;
}

const char *profile_string(const struct profile *profile, profile_text text) {
    return profile->strings->list.items[text];
}

size_t profile_string_count(const struct profile *profile) {
    return profile->strings->list.count;
}

profile_text profile_find_string(const struct profile *profile, const char *string) {
    struct hash_search search = {.hash = hash_bytes(string, strlen(string))};
    while (hash_index_next(&profile->strings->index, &search))
        if (strcmp(profile_string(profile, search.item), string) == 0)
            return search.item;
    return PROFILE_NONE;
}

struct profile *profile_new(void) {
    struct profile *profile = calloc(1, sizeof *profile);
    if (!profile)
        return NULL;
    profile->strings = calloc(1, sizeof *profile->strings);
    if (profile->strings)
        profile_intern(profile, "");
    if (!profile->strings || profile->out_of_memory) {
        profile_free(profile);
        return NULL;
    }
    return profile;
}

static void free_strings(struct profile_strings *strings) {
    while (strings->block) {
        struct text_block *block = strings->block;
        strings->block = block->previous;
        free(block);
    }
    free(strings->list.items);
    free(strings->index.slots);
    free(strings->function_index.slots);
    free(strings);
}

void profile_free(struct profile *profile) {
    if (!profile)
        return;
    if (profile->strings)
        free_strings(profile->strings);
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
    struct hash_index *index = &profile->strings->function_index;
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
