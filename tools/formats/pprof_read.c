// Fields come in any order, so the file is walked once to check and count them, and then once for
// each kind, after the kinds that it refers to.
#include "tools/formats/pprof_read.h"

#include "dump/profile/profile.pb-c.h"
#include "dump/profile/variance.h"
#include "tools/analysis/stats/sampling.h"
#include "tools/base/input_limits.h"
#include "tools/base/key_table.h"
#include "tools/base/memory.h"
#include "tools/formats/pprof_fields.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

// Enough for protobuf-c to decode a record at its worst. Only what is used becomes resident.
enum { ARENA_RATIO = 80, ARENA_SPARE_BYTES = 4096 };

// From a file's ids to the profile's indices. Ids that count up from 1 need no hashing.
struct id_map {
    ARRAY(uint32_t) in_order; // the indices of the ids from 1 on
    struct key_table others;
    ARRAY(uint32_t) of_others;
};

typedef ARRAY(uint64_t) number_list;

struct reader {
    struct profile *profile;
    struct failure *failure;
    bool has_failed;
    bool is_outline;                       // as pprof_read_outline says
    number_list location_ids, values;      // of the sample in hand
    struct pprof_cursor fields[FIELD_END]; // the part of the file that holds each kind
    ARRAY(profile_text) strings;
    ARRAY(profile_text) variance_notes;
    struct id_map mappings, functions, locations;
    size_t frame_count; // inlined ones included
    char *arena;
    size_t arena_size, arena_used;
};

static void refuse(struct reader *reader, const char *cause) {
    if (!reader->has_failed)
        fail(reader->failure, "%s", cause);
    reader->has_failed = true;
}

static bool is_within(struct reader *reader, size_t count, size_t limit, const char *things) {
    if (count > limit && !reader->has_failed) {
        fail(reader->failure, "too large: it has more than the limit of %zu %s", limit, things);
        reader->has_failed = true;
    }
    return count <= limit;
}

static uint32_t find_id(const struct id_map *map, uint64_t id) {
    if (id - 1 < map->in_order.count)
        return map->in_order.items[id - 1];
    uint32_t number = key_table_find(&map->others, &id, sizeof id);
    return number == KEY_NONE ? PROFILE_NONE : map->of_others.items[number];
}

static void add_id(struct reader *reader, struct id_map *map, uint64_t id, uint32_t index) {
    if (id == 0 || find_id(map, id) != PROFILE_NONE)
        refuse(reader, "damaged: an id is 0 or is used twice");
    if (id == map->in_order.count + 1)
        *APPEND(map->in_order) = index;
    else
        *KEYED_ITEM(map->others, map->of_others, id) = index;
}

static profile_text text_at(struct reader *reader, uint64_t index) {
    if (index < reader->strings.count)
        return reader->strings.items[index];
    refuse(reader, "damaged or cut off: it refers to a string that it does not have");
    return 0;
}

static void *arena_take(void *context, size_t size) {
    struct reader *reader = context;
    size = (size + 7) & ~(size_t)7;
    if (size > reader->arena_size - reader->arena_used)
        return NULL;
    reader->arena_used += size;
    return reader->arena + reader->arena_used - size;
}

static void arena_keep(__attribute__((unused)) void *context, __attribute__((unused)) void *part) {}

// The message lasts until the next call.
static const void *decode(struct reader *reader, const ProtobufCMessageDescriptor *kind,
                          struct pprof_field field) {
    if (!is_within(reader, field.value, INPUT_MAX_RECORD_BYTES, "bytes in one record"))
        return NULL;
    reader->arena_used = 0;
    ProtobufCAllocator allocator = {arena_take, arena_keep, reader};
    const void *message = protobuf_c_message_unpack(kind, &allocator, field.value, field.bytes);
    if (!message)
        refuse(reader, "damaged: a record is not valid protobuf");
    return message;
}

static void read_string(struct reader *reader, struct pprof_field field) {
    if (reader->strings.count == 0 && field.value != 0)
        refuse(reader, "damaged: its first string is not empty");
    char *string = malloc(field.value + 1);
    // Cutting a name at a NUL could make it another's.
    for (size_t i = 0; i < field.value; i++)
        string[i] = field.bytes[i] ? (char)field.bytes[i] : '?';
    string[field.value] = '\0';
    *APPEND(reader->strings) = profile_intern(reader->profile, string);
    free(string);
}

static void read_type(struct reader *reader, struct pprof_field field) {
    const Pprof__ValueType *message = decode(reader, &pprof__value_type__descriptor, field);
    if (!message)
        return;
    struct profile *profile = reader->profile;
    struct profile_type type = {text_at(reader, message->type), text_at(reader, message->unit)};
    if (field.number == FIELD_PERIOD_TYPE)
        profile->period_type = type;
    else
        profile_add_type(profile, profile_string(profile, type.name),
                         profile_string(profile, type.unit));
}

static void read_mapping(struct reader *reader, struct pprof_field field) {
    const Pprof__Mapping *message = decode(reader, &pprof__mapping__descriptor, field);
    if (!message)
        return;
    struct profile_mapping mapping = {
        .start = message->memory_start,
        .limit = message->memory_limit,
        .file_offset = message->file_offset,
        .file = text_at(reader, message->filename),
        .build_id = text_at(reader, message->build_id),
        .has_functions = message->has_functions,
        .has_files = message->has_filenames,
        .has_lines = message->has_line_numbers,
        .has_inline_frames = message->has_inline_frames,
    };
    add_id(reader, &reader->mappings, message->id, profile_add_mapping(reader->profile, mapping));
}

static void read_function(struct reader *reader, struct pprof_field field) {
    const Pprof__Function *message = decode(reader, &pprof__function__descriptor, field);
    if (!message)
        return;
    struct profile_function function = {
        .name = text_at(reader, message->name),
        .system_name = text_at(reader, message->system_name),
        .file = text_at(reader, message->filename),
        .start_line = message->start_line,
    };
    add_id(reader, &reader->functions, message->id,
           profile_add_function(reader->profile, function));
}

static void read_location(struct reader *reader, struct pprof_field field) {
    const Pprof__Location *message = decode(reader, &pprof__location__descriptor, field);
    struct profile *profile = reader->profile;
    if (!message ||
        !is_within(reader, profile->lines.count + message->n_line, INPUT_MAX_LINES, "source lines"))
        return;
    struct profile_location location = {
        .address = message->address,
        .mapping = find_id(&reader->mappings, message->mapping_id),
        .lines = {profile->lines.count, message->n_line},
    };
    for (size_t i = 0; i < message->n_line; i++) {
        struct profile_line line = {.function =
                                        find_id(&reader->functions, message->line[i]->function_id),
                                    .number = message->line[i]->line};
        if (line.function == PROFILE_NONE)
            refuse(reader, "damaged or cut off: it refers to a function that it does not have");
        profile_add_lines(profile, &line, 1);
    }
    add_id(reader, &reader->locations, message->id, profile_add_location(profile, location));
}

// Samples are nine tenths of a file, and protobuf-c would take most of a report's time over them.
// So they are read here. These are the numbers of their fields, as in dump/profile/profile.proto.
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES, SAMPLE_LABEL };
enum {
    LABEL_FIELD_KEY = 1,
    LABEL_FIELD_TEXT,
    LABEL_FIELD_NUMBER,
    LABEL_FIELD_UNIT,
    LABEL_FIELD_END
};

static void check_cursor(struct reader *reader, const struct pprof_cursor *cursor) {
    if (cursor->state != CURSOR_GOOD)
        refuse(reader, "damaged: a record is not valid protobuf");
}

// A repeated number comes either packed or as a field for each.
static void take_numbers(struct reader *reader, struct pprof_field field, number_list *list) {
    if (!field.bytes) {
        *APPEND(*list) = field.value;
        return;
    }
    ARRAY_RESERVE(*list, list->count + field.value); // each takes a byte or more
    struct pprof_cursor packed = {field.bytes, field.bytes + field.value, CURSOR_GOOD};
    for (uint64_t number; pprof_next_number(&packed, &number);)
        list->items[list->count++] = number;
    check_cursor(reader, &packed);
}

static struct profile_span read_frames(struct reader *reader) {
    struct profile *profile = reader->profile;
    struct profile_span span = {profile->frames.count, reader->location_ids.count};
    uint32_t *frames = ARRAY_EXTEND(profile->frames, span.count);
    size_t depth = 0;
    for (size_t i = 0; i < span.count; i++) {
        frames[i] = find_id(&reader->locations, reader->location_ids.items[i]);
        if (frames[i] == PROFILE_NONE) {
            refuse(reader, "damaged or cut off: it refers to a location that it does not have");
            break;
        }
        uint32_t lines = profile->locations.items[frames[i]].lines.count;
        depth += lines ? lines : 1;
    }
    reader->frame_count += depth;
    is_within(reader, depth, INPUT_MAX_DEPTH, "frames in one stack");
    is_within(reader, reader->frame_count, INPUT_MAX_FRAMES, "frames");
    return span;
}

static void read_label(struct reader *reader, struct pprof_field field) {
    uint64_t parts[LABEL_FIELD_END] = {0};
    struct pprof_cursor cursor = {field.bytes, field.bytes, CURSOR_MALFORMED};
    if (field.bytes)
        cursor = (struct pprof_cursor){field.bytes, field.bytes + field.value, CURSOR_GOOD};
    for (struct pprof_field part; pprof_next_inner_field(&cursor, &part);) {
        if (part.number >= LABEL_FIELD_END)
            continue;
        parts[part.number] = part.value;
        if (part.bytes)
            cursor.state = CURSOR_MALFORMED;
    }
    check_cursor(reader, &cursor);
    struct profile_label label = {.key = text_at(reader, parts[LABEL_FIELD_KEY]),
                                  .text = text_at(reader, parts[LABEL_FIELD_TEXT])};
    if (!label.text) {
        label.number = (int64_t)parts[LABEL_FIELD_NUMBER];
        label.unit = text_at(reader, parts[LABEL_FIELD_UNIT]);
    }
    if (label.text || label.number || label.unit) // as pprof has it
        *APPEND(reader->profile->labels) = label;
}

static void read_sample(struct reader *reader, struct pprof_field field) {
    struct profile *profile = reader->profile;
    if (!is_within(reader, field.value, INPUT_MAX_RECORD_BYTES, "bytes in one record"))
        return;
    size_t first_label = profile->labels.count;
    reader->location_ids.count = reader->values.count = 0;
    struct pprof_cursor cursor = {field.bytes, field.bytes + field.value, CURSOR_GOOD};
    for (struct pprof_field part; pprof_next_inner_field(&cursor, &part);)
        if (part.number == SAMPLE_VALUES)
            take_numbers(reader, part, &reader->values);
        else if (part.number == SAMPLE_LOCATIONS && !reader->is_outline)
            take_numbers(reader, part, &reader->location_ids);
        else if (part.number == SAMPLE_LABEL && !reader->is_outline)
            read_label(reader, part);
    check_cursor(reader, &cursor);
    if (reader->values.count != profile->types.count) {
        refuse(reader, "damaged: a sample does not have one value for each type");
        return;
    }
    if (!reader->is_outline || !profile->samples.count) {
        *APPEND(profile->samples) = (struct profile_sample){
            read_frames(reader), {first_label, profile->labels.count - first_label}};
        ARRAY_EXTEND(profile->values, profile->types.count);
    }
    is_within(reader, profile->labels.count, INPUT_MAX_LABELS, "labels");
    struct profile_value *values = profile_values(profile, profile->samples.count - 1);
    for (size_t i = 0; i < reader->values.count; i++)
        values[i].amount = (int64_t)((uint64_t)values[i].amount + reader->values.items[i]);
}

static void add_comment(struct reader *reader, uint64_t index) {
    profile_text text = text_at(reader, index);
    const char *comment = profile_string(reader->profile, text);
    bool is_note = strncmp(comment, VARIANCE_NOTE_PREFIX, strlen(VARIANCE_NOTE_PREFIX)) == 0;
    if (is_note)
        *APPEND(reader->variance_notes) = text;
    else
        *APPEND(reader->profile->comments) = text;
    is_within(reader, reader->profile->comments.count + reader->variance_notes.count,
              INPUT_MAX_COMMENTS, "comments");
}

static void read_comments(struct reader *reader, struct pprof_field field) {
    if (!field.bytes) {
        add_comment(reader, field.value);
        return;
    }
    struct pprof_cursor list = {field.bytes, field.bytes + field.value, CURSOR_GOOD};
    for (uint64_t index; !reader->has_failed && pprof_next_number(&list, &index);)
        add_comment(reader, index);
    if (list.state != CURSOR_GOOD)
        refuse(reader, "damaged: its comments are not valid protobuf");
}

static void read_setting(struct reader *reader, struct pprof_field field) {
    struct profile *profile = reader->profile;
    if (field.number == FIELD_TIME && profile->time_ns)
        refuse(reader, "holds several profiles end to end; 'heaptally merge' joins profiles");
    else if (field.number == FIELD_TIME)
        profile->time_ns = (int64_t)field.value;
    else if (field.number == FIELD_DURATION)
        profile->duration_ns = (int64_t)field.value;
    else if (field.number == FIELD_PERIOD)
        profile->period = (int64_t)field.value;
    else if (field.number == FIELD_DROP_FRAMES)
        profile->drop_frames = text_at(reader, field.value);
    else if (field.number == FIELD_KEEP_FRAMES)
        profile->keep_frames = text_at(reader, field.value);
    else
        profile->default_type = text_at(reader, field.value);
}

enum { MAX_REPEATS = 1000 }; // of a field that a file should have once

// In the order in which they are read.
static const struct {
    enum pprof_field_number number;
    void (*read)(struct reader *, struct pprof_field);
    size_t limit;
    const char *things;
} RECORDS[] = {
    {FIELD_STRING, read_string, INPUT_MAX_STRINGS, "strings"},
    {FIELD_TIME, read_setting, MAX_REPEATS, "times"},
    {FIELD_DURATION, read_setting, MAX_REPEATS, "durations"},
    {FIELD_PERIOD, read_setting, MAX_REPEATS, "periods"},
    {FIELD_DROP_FRAMES, read_setting, MAX_REPEATS, "patterns"},
    {FIELD_KEEP_FRAMES, read_setting, MAX_REPEATS, "patterns"},
    {FIELD_DEFAULT_TYPE, read_setting, MAX_REPEATS, "default types"},
    {FIELD_PERIOD_TYPE, read_type, MAX_REPEATS, "period types"},
    {FIELD_SAMPLE_TYPE, read_type, INPUT_MAX_TYPES, "sample types"},
    {FIELD_COMMENT, read_comments, INPUT_MAX_COMMENTS, "comments"},
    {FIELD_MAPPING, read_mapping, INPUT_MAX_MAPPINGS, "mappings"},
    {FIELD_FUNCTION, read_function, INPUT_MAX_FUNCTIONS, "functions"},
    {FIELD_LOCATION, read_location, INPUT_MAX_LOCATIONS, "locations"},
    {FIELD_SAMPLE, read_sample, INPUT_MAX_SAMPLES, "samples"},
};

// Plain text often parses as a few protobuf fields. A real profile has control characters among its
// first bytes, in tags and lengths, and text has none.
static bool starts_like_text(const uint8_t *bytes, size_t size) {
    for (size_t i = 0; i < size && i < 64; i++)
        if (bytes[i] < ' ' && !isspace(bytes[i]))
            return false;
    return true;
}

static void survey(struct reader *reader, const uint8_t *bytes, size_t size) {
    size_t counts[FIELD_END] = {0}, total = 0;
    struct pprof_cursor cursor = {bytes, bytes + size, CURSOR_GOOD};
    struct pprof_field field;
    for (const uint8_t *start = bytes; pprof_next_field(&cursor, &field); start = cursor.next) {
        if (counts[field.number]++ == 0)
            reader->fields[field.number].next = start;
        reader->fields[field.number].end = cursor.next;
        total++;
        if (counts[field.number] > INPUT_MAX_SAMPLES) // the highest of the limits
            break;
    }
    bool is_whole = cursor.state == CURSOR_GOOD && counts[FIELD_STRING];
    if (!is_whole && (total == 0 || starts_like_text(bytes, size) ||
                      (cursor.state == CURSOR_MALFORMED && !counts[FIELD_SAMPLE_TYPE])))
        refuse(reader, "not a profile in any format that heaptally reads");
    for (size_t i = 0; i < COUNT_OF(RECORDS); i++)
        is_within(reader, counts[RECORDS[i].number], RECORDS[i].limit, RECORDS[i].things);
    is_within(reader, counts[FIELD_SAMPLE] * counts[FIELD_SAMPLE_TYPE], INPUT_MAX_VALUES, "values");
    if (cursor.state == CURSOR_MALFORMED)
        refuse(reader, "damaged: it is not valid protobuf");
    if (!is_whole)
        refuse(reader, "cut off: the profile ends early");
    if (!counts[FIELD_SAMPLE_TYPE])
        refuse(reader, "not a profile: it has no sample types");
}

static void read_fields(struct reader *reader) {
    for (size_t i = 0; i < COUNT_OF(RECORDS); i++) {
        enum pprof_field_number number = RECORDS[i].number;
        if (reader->is_outline && number >= FIELD_MAPPING && number <= FIELD_FUNCTION)
            continue;
        struct pprof_cursor *cursor = &reader->fields[number];
        for (struct pprof_field field; !reader->has_failed && pprof_next_field(cursor, &field);) {
            if (field.number == number)
                RECORDS[i].read(reader, field);
        }
    }
}

static void end_reader(struct reader *reader) {
    struct id_map *maps[] = {&reader->mappings, &reader->functions, &reader->locations};
    for (size_t i = 0; i < COUNT_OF(maps); i++) {
        free(maps[i]->in_order.items);
        free(maps[i]->of_others.items);
        key_table_end(&maps[i]->others);
    }
    free(reader->location_ids.items);
    free(reader->values.items);
    free(reader->strings.items);
    free(reader->variance_notes.items);
    free(reader->arena);
}

static struct profile *read_profile(const void *bytes, size_t size, bool is_outline,
                                    struct failure *failure) {
    struct reader reader = {.profile = profile_new(), .failure = failure, .is_outline = is_outline};
    struct profile *profile = reader.profile;
    survey(&reader, bytes, size);
    size_t record_bytes = size < INPUT_MAX_RECORD_BYTES ? size : INPUT_MAX_RECORD_BYTES;
    reader.arena_size = ARENA_RATIO * record_bytes + ARENA_SPARE_BYTES;
    reader.arena = malloc(reader.arena_size);
    read_fields(&reader);
    if (reader.has_failed) {
        profile_free(profile);
        profile = NULL;
    } else if (!is_outline &&
               (reader.variance_notes.count != 1 ||
                !variance_restore(profile,
                                  profile_string(profile, *reader.variance_notes.items)))) {
        estimate_variances(profile);
    }
    end_reader(&reader);
    return profile;
}

struct profile *pprof_read(const void *bytes, size_t size, struct failure *failure) {
    return read_profile(bytes, size, false, failure);
}

struct profile *pprof_read_outline(const void *bytes, size_t size, struct failure *failure) {
    return read_profile(bytes, size, true, failure);
}
