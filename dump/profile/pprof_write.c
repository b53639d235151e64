// Protobuf messages that follow each other read as one, so the file is a run of small Profile
// messages that each hold one thing. Strings, locations and functions are numbered as they are
// first used, and those that nothing uses stay out: a label that was hidden leaves no trace.
#include "dump/profile/pprof_write.h"

#include "dump/profile/profile.pb-c.h"
#include "dump/profile/variance.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

enum {
    BATCH_BYTES = 32768, // packed before each call of zlib, and passed to the sink
    NUMBER_MAX_BYTES = 10,
    SMALL_MESSAGE_MAX_BYTES = 128, // a message with no repeated field, and its frame
    GZIP_WINDOW_BITS = 15 + 16,
    ZLIB_MEMORY_LEVEL = 8,
};

// Gives ids from 1 to the items of one of the profile's arrays, in order of first use.
struct numbering {
    uint32_t *ids;   // by item; 0 until it is used
    uint32_t *items; // by id, less one
    uint32_t count;
};

struct writer {
    const struct profile *profile;
    pprof_sink *sink;
    void *context;
    int error; // the first errno; once it is set, nothing more is written
    struct numbering strings, locations, functions;
    ARRAY(uint8_t) packed;
    // Room for the parts of the message in hand.
    ARRAY(uint64_t) numbers;
    ARRAY(Pprof__Label) labels;
    ARRAY(Pprof__Label *) label_list;
    ARRAY(Pprof__Line) lines;
    ARRAY(Pprof__Line *) line_list;
    z_stream gzip;
    uint8_t output[BATCH_BYTES];
};

// Makes a scratch array hold `n` items or more. False when memory runs out.
#define RESERVE(writer, array, n) \
    ((array).count > (n) || succeeded(writer, ARRAY_EXTEND(array, (n) + 1 - (array).count)))

static bool succeeded(struct writer *writer, const void *allocation) {
    if (!allocation && !writer->error)
        writer->error = ENOMEM;
    return allocation;
}

static void start_numbering(struct writer *writer, struct numbering *numbering, size_t count) {
    numbering->ids = calloc(2 * count + 1, sizeof *numbering->ids);
    if (succeeded(writer, numbering->ids))
        numbering->items = numbering->ids + count;
}

static uint32_t id_of(struct numbering *numbering, uint32_t item) {
    if (!numbering->ids[item]) {
        numbering->items[numbering->count++] = item;
        numbering->ids[item] = numbering->count;
    }
    return numbering->ids[item];
}

// The empty string is written first and takes no id, so ids are places in the string table.
static int64_t text_id(struct writer *writer, profile_text text) {
    return text ? id_of(&writer->strings, text) : 0;
}

static void compress_packed(struct writer *writer, int flush) {
    z_stream *gzip = &writer->gzip;
    gzip->next_in = writer->packed.items;
    gzip->avail_in = writer->packed.count;
    writer->packed.count = 0;
    for (bool is_full = true; is_full && !writer->error;) {
        deflate(gzip, flush);
        is_full = gzip->avail_out == 0;
        size_t size = sizeof writer->output - gzip->avail_out;
        if (!is_full && flush != Z_FINISH)
            break;
        if (size && writer->sink(writer->context, writer->output, size) != 0)
            writer->error = errno ? errno : EIO;
        gzip->next_out = writer->output;
        gzip->avail_out = sizeof writer->output;
    }
}

// A bound on the size spares protobuf-c the pass that would measure the message.
static void put(struct writer *writer, const Pprof__Profile *part, size_t repeated_max_bytes) {
    size_t used = writer->packed.count;
    uint8_t *room = ARRAY_EXTEND(writer->packed, SMALL_MESSAGE_MAX_BYTES + repeated_max_bytes);
    if (!succeeded(writer, room))
        return;
    writer->packed.count = used + pprof__profile__pack(part, room);
    if (writer->packed.count >= BATCH_BYTES)
        compress_packed(writer, Z_NO_FLUSH);
}

// Writes a Profile that holds only `message`, in its repeated `field`.
#define PUT_ONE(writer, field, message, repeated_max_bytes) \
    do {                                                    \
        __typeof__(message) *list = &(message);             \
        Pprof__Profile part = PPROF__PROFILE__INIT;         \
        part.n_##field = 1;                                 \
        part.field = &list;                                 \
        put(writer, &part, repeated_max_bytes);             \
    } while (0)

static Pprof__ValueType type_message(struct writer *writer, struct profile_type type) {
    Pprof__ValueType message = PPROF__VALUE_TYPE__INIT;
    message.type = text_id(writer, type.name);
    message.unit = text_id(writer, type.unit);
    return message;
}

static void put_header(struct writer *writer) {
    const struct profile *profile = writer->profile;
    ARRAY_EACH (type, profile->types) {
        Pprof__ValueType message = type_message(writer, *type);
        PUT_ONE(writer, sample_type, message, 0);
    }
    Pprof__Profile header = PPROF__PROFILE__INIT;
    Pprof__ValueType period_type = type_message(writer, profile->period_type);
    header.period_type = period_type.type || period_type.unit ? &period_type : NULL;
    header.period = profile->period;
    header.time_nanos = profile->time_ns;
    header.duration_nanos = profile->duration_ns;
    header.default_sample_type = text_id(writer, profile->default_type);
    header.drop_frames = text_id(writer, profile->drop_frames);
    header.keep_frames = text_id(writer, profile->keep_frames);
    put(writer, &header, 0);
}

static void put_sample(struct writer *writer, size_t index) {
    const struct profile *profile = writer->profile;
    struct profile_sample sample = profile->samples.items[index];
    size_t number_count = sample.frames.count + profile->types.count;
    if (!RESERVE(writer, writer->numbers, number_count) ||
        !RESERVE(writer, writer->labels, sample.labels.count) ||
        !RESERVE(writer, writer->label_list, sample.labels.count))
        return;
    Pprof__Sample message = PPROF__SAMPLE__INIT;
    message.n_location_id = sample.frames.count;
    message.location_id = writer->numbers.items;
    for (size_t i = 0; i < sample.frames.count; i++)
        message.location_id[i] =
            id_of(&writer->locations, profile->frames.items[sample.frames.first + i]);
    message.n_value = profile->types.count;
    message.value = (int64_t *)writer->numbers.items + sample.frames.count;
    for (size_t i = 0; i < profile->types.count; i++)
        message.value[i] = profile_values(profile, index)[i].amount;
    message.n_label = sample.labels.count;
    message.label = writer->label_list.items;
    for (size_t i = 0; i < sample.labels.count; i++) {
        const struct profile_label *label = &profile->labels.items[sample.labels.first + i];
        Pprof__Label *entry = message.label[i] = &writer->labels.items[i];
        pprof__label__init(entry);
        entry->key = text_id(writer, label->key);
        entry->str = text_id(writer, label->text);
        entry->num = label->number;
        entry->num_unit = text_id(writer, label->unit);
    }
    PUT_ONE(writer, sample, message, (number_count + 5 * message.n_label) * NUMBER_MAX_BYTES);
}

static void put_mapping(struct writer *writer, size_t index) {
    const struct profile_mapping *mapping = &writer->profile->mappings.items[index];
    Pprof__Mapping message = PPROF__MAPPING__INIT;
    message.id = index + 1;
    message.memory_start = mapping->start;
    message.memory_limit = mapping->limit;
    message.file_offset = mapping->file_offset;
    message.filename = text_id(writer, mapping->file);
    message.build_id = text_id(writer, mapping->build_id);
    message.has_functions = mapping->has_functions;
    message.has_filenames = mapping->has_files;
    message.has_line_numbers = mapping->has_lines;
    message.has_inline_frames = mapping->has_inline_frames;
    PUT_ONE(writer, mapping, message, 0);
}

static void put_location(struct writer *writer, uint32_t id) {
    const struct profile *profile = writer->profile;
    struct profile_location location = profile->locations.items[writer->locations.items[id - 1]];
    if (!RESERVE(writer, writer->lines, location.lines.count) ||
        !RESERVE(writer, writer->line_list, location.lines.count))
        return;
    Pprof__Location message = PPROF__LOCATION__INIT;
    message.id = id;
    message.mapping_id = location.mapping == PROFILE_NONE ? 0 : location.mapping + 1;
    message.address = location.address;
    message.n_line = location.lines.count;
    message.line = writer->line_list.items;
    for (size_t i = 0; i < location.lines.count; i++) {
        const struct profile_line *line = &profile->lines.items[location.lines.first + i];
        Pprof__Line *entry = message.line[i] = &writer->lines.items[i];
        pprof__line__init(entry);
        entry->function_id = id_of(&writer->functions, line->function);
        entry->line = line->number;
    }
    PUT_ONE(writer, location, message, 3 * message.n_line * NUMBER_MAX_BYTES);
}

static void put_function(struct writer *writer, uint32_t id) {
    const struct profile_function *function =
        &writer->profile->functions.items[writer->functions.items[id - 1]];
    Pprof__Function message = PPROF__FUNCTION__INIT;
    message.id = id;
    message.name = text_id(writer, function->name);
    message.system_name = text_id(writer, function->system_name);
    message.filename = text_id(writer, function->file);
    message.start_line = function->start_line;
    PUT_ONE(writer, function, message, 0);
}

static void put_comment(struct writer *writer, int64_t text) {
    Pprof__Profile part = PPROF__PROFILE__INIT;
    part.n_comment = 1;
    part.comment = &text;
    put(writer, &part, 0);
}

static void put_string(struct writer *writer, const char *string) {
    ProtobufCBinaryData entry = {strlen(string), (uint8_t *)string};
    Pprof__Profile part = PPROF__PROFILE__INIT;
    part.n_string_table = 1;
    part.string_table = &entry;
    put(writer, &part, entry.len);
}

static void put_text(struct writer *writer) {
    ARRAY_EACH (comment, writer->profile->comments)
        put_comment(writer, text_id(writer, *comment));
    put_string(writer, "");
    for (uint32_t i = 0; i < writer->strings.count; i++)
        put_string(writer, profile_string(writer->profile, writer->strings.items[i]));
    if (writer->profile->lacks_variances)
        return;
    char *note = variance_note(writer->profile);
    if (succeeded(writer, note)) {
        put_string(writer, note);
        put_comment(writer, writer->strings.count + 1);
    }
    free(note);
}

static void put_profile(struct writer *writer) {
    put_header(writer);
    for (size_t i = 0; i < writer->profile->samples.count && !writer->error; i++)
        put_sample(writer, i);
    for (size_t i = 0; i < writer->profile->mappings.count; i++)
        put_mapping(writer, i);
    for (uint32_t id = 1; id <= writer->locations.count && !writer->error; id++)
        put_location(writer, id);
    for (uint32_t id = 1; id <= writer->functions.count && !writer->error; id++)
        put_function(writer, id);
    if (!writer->error)
        put_text(writer);
    compress_packed(writer, Z_FINISH);
}

static void free_writer(struct writer *writer) {
    deflateEnd(&writer->gzip);
    free(writer->strings.ids);
    free(writer->locations.ids);
    free(writer->functions.ids);
    free(writer->packed.items);
    free(writer->numbers.items);
    free(writer->labels.items);
    free(writer->label_list.items);
    free(writer->lines.items);
    free(writer->line_list.items);
    free(writer);
}

int pprof_write(const struct profile *profile, pprof_sink *sink, void *context) {
    // On the heap, since the caller may be a thread with a small stack.
    struct writer *writer = profile->out_of_memory ? NULL : calloc(1, sizeof *writer);
    if (!writer) {
        errno = ENOMEM;
        return -1;
    }
    writer->profile = profile;
    writer->sink = sink;
    writer->context = context;
    start_numbering(writer, &writer->strings, profile_string_count(profile));
    start_numbering(writer, &writer->locations, profile->locations.count);
    start_numbering(writer, &writer->functions, profile->functions.count);
    if (deflateInit2(&writer->gzip, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, ZLIB_MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        writer->error = ENOMEM;
    writer->gzip.next_out = writer->output;
    writer->gzip.avail_out = sizeof writer->output;
    if (!writer->error)
        put_profile(writer);
    int error = writer->error;
    free_writer(writer);
    if (error)
        errno = error;
    return error ? -1 : 0;
}

struct encoding {
    ARRAY(char) bytes;
};

static int append_to_encoding(void *context, const void *bytes, size_t size) {
    struct encoding *encoding = context;
    char *room = ARRAY_EXTEND(encoding->bytes, size);
    if (!room) {
        errno = ENOMEM;
        return -1;
    }
    memcpy(room, bytes, size);
    return 0;
}

int pprof_encode(const struct profile *profile, void **bytes, size_t *size) {
    struct encoding encoding = {0};
    if (pprof_write(profile, append_to_encoding, &encoding) != 0) {
        free(encoding.bytes.items);
        return -1;
    }
    *bytes = encoding.bytes.items;
    *size = encoding.bytes.count;
    return 0;
}
