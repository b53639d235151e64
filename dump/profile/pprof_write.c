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
    ARRAY(uint32_t) ids;  // by item; 0 until it is used
    ARRAY(uint32_t) used; // the items, by id less one
};

struct pprof_writer {
    const struct profile *profile;
    pprof_sink *sink;
    void *context;
    int error; // the first errno; once it is set, nothing more is written
    struct numbering strings, locations, functions;
    struct variance_note variances;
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

static bool succeeded(struct pprof_writer *writer, const void *allocation) {
    if (!allocation && !writer->error)
        writer->error = ENOMEM;
    return allocation;
}

__attribute__((noinline)) static uint32_t new_id(struct pprof_writer *writer,
                                                 struct numbering *numbering, uint32_t item) {
    uint32_t *added = ARRAY_EXTEND(numbering->used, 1);
    if (!succeeded(writer, added) || !RESERVE(writer, numbering->ids, (size_t)item))
        return 0;
    *added = item;
    return numbering->ids.items[item] = (uint32_t)numbering->used.count;
}

static inline uint32_t id_of(struct pprof_writer *writer, struct numbering *numbering,
                             uint32_t item) {
    bool has_id = item < numbering->ids.count && numbering->ids.items[item];
    return has_id ? numbering->ids.items[item] : new_id(writer, numbering, item);
}

// The empty string is written first and takes no id, so ids are places in the string table.
static int64_t text_id(struct pprof_writer *writer, profile_text text) {
    return text ? id_of(writer, &writer->strings, text) : 0;
}

static void compress_packed(struct pprof_writer *writer, int flush) {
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
static void put(struct pprof_writer *writer, const Pprof__Profile *part,
                size_t repeated_max_bytes) {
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

static Pprof__ValueType type_message(struct pprof_writer *writer, struct profile_type type) {
    Pprof__ValueType message = PPROF__VALUE_TYPE__INIT;
    message.type = text_id(writer, type.name);
    message.unit = text_id(writer, type.unit);
    return message;
}

static void put_types(struct pprof_writer *writer) {
    ARRAY_EACH (type, writer->profile->types) {
        Pprof__ValueType message = type_message(writer, *type);
        PUT_ONE(writer, sample_type, message, 0);
    }
}

// It comes early, so that a folder of dumps can be put in order without reading them whole.
static void put_time(struct pprof_writer *writer) {
    Pprof__Profile part = PPROF__PROFILE__INIT;
    part.time_nanos = writer->profile->time_ns;
    put(writer, &part, 0);
}

static void put_header(struct pprof_writer *writer) {
    const struct profile *profile = writer->profile;
    Pprof__Profile header = PPROF__PROFILE__INIT;
    Pprof__ValueType period_type = type_message(writer, profile->period_type);
    header.period_type = period_type.type || period_type.unit ? &period_type : NULL;
    header.period = profile->period;
    header.duration_nanos = profile->duration_ns;
    header.default_sample_type = text_id(writer, profile->default_type);
    header.drop_frames = text_id(writer, profile->drop_frames);
    header.keep_frames = text_id(writer, profile->keep_frames);
    put(writer, &header, 0);
}

static void put_sample(struct pprof_writer *writer, size_t index) {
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
            id_of(writer, &writer->locations, profile->frames.items[sample.frames.first + i]);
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

static void put_mapping(struct pprof_writer *writer, size_t index) {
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

static void put_location(struct pprof_writer *writer, uint32_t id) {
    const struct profile *profile = writer->profile;
    struct profile_location location =
        profile->locations.items[writer->locations.used.items[id - 1]];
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
        entry->function_id = id_of(writer, &writer->functions, line->function);
        entry->line = line->number;
    }
    PUT_ONE(writer, location, message, 3 * message.n_line * NUMBER_MAX_BYTES);
}

static void put_function(struct pprof_writer *writer, uint32_t id) {
    const struct profile_function *function =
        &writer->profile->functions.items[writer->functions.used.items[id - 1]];
    Pprof__Function message = PPROF__FUNCTION__INIT;
    message.id = id;
    message.name = text_id(writer, function->name);
    message.system_name = text_id(writer, function->system_name);
    message.filename = text_id(writer, function->file);
    message.start_line = function->start_line;
    PUT_ONE(writer, function, message, 0);
}

static void put_comment(struct pprof_writer *writer, int64_t text) {
    Pprof__Profile part = PPROF__PROFILE__INIT;
    part.n_comment = 1;
    part.comment = &text;
    put(writer, &part, 0);
}

static void put_string(struct pprof_writer *writer, const char *string) {
    ProtobufCBinaryData entry = {strlen(string), (uint8_t *)string};
    Pprof__Profile part = PPROF__PROFILE__INIT;
    part.n_string_table = 1;
    part.string_table = &entry;
    put(writer, &part, entry.len);
}

static void put_text(struct pprof_writer *writer) {
    ARRAY_EACH (comment, writer->profile->comments)
        put_comment(writer, text_id(writer, *comment));
    put_string(writer, "");
    for (uint32_t i = 0; i < writer->strings.used.count; i++)
        put_string(writer, profile_string(writer->profile, writer->strings.used.items[i]));
    if (writer->profile->lacks_variances)
        return;
    char *note = variance_note_finish(&writer->variances);
    if (succeeded(writer, note)) {
        put_string(writer, note);
        put_comment(writer, (int64_t)writer->strings.used.count + 1);
    }
}

static void check_profile(struct pprof_writer *writer) {
    succeeded(writer, writer->profile->out_of_memory ? NULL : writer->profile);
}

int pprof_put_samples(struct pprof_writer *writer) {
    const struct profile *profile = writer->profile;
    check_profile(writer);
    for (size_t i = 0; i < profile->samples.count && !writer->error; i++)
        put_sample(writer, i);
    if (!writer->error && !profile->lacks_variances &&
        !variance_note_add(&writer->variances, profile))
        writer->error = ENOMEM;
    return writer->error;
}

static void put_the_rest(struct pprof_writer *writer) {
    put_header(writer);
    for (size_t i = 0; i < writer->profile->mappings.count; i++)
        put_mapping(writer, i);
    for (uint32_t id = 1; id <= writer->locations.used.count && !writer->error; id++)
        put_location(writer, id);
    for (uint32_t id = 1; id <= writer->functions.used.count && !writer->error; id++)
        put_function(writer, id);
    if (!writer->error)
        put_text(writer);
    compress_packed(writer, Z_FINISH);
}

static void free_numbering(struct numbering *numbering) {
    free(numbering->ids.items);
    free(numbering->used.items);
}

static void free_writer(struct pprof_writer *writer) {
    deflateEnd(&writer->gzip);
    free_numbering(&writer->strings);
    free_numbering(&writer->locations);
    free_numbering(&writer->functions);
    free(writer->variances.text.items);
    free(writer->packed.items);
    free(writer->numbers.items);
    free(writer->labels.items);
    free(writer->label_list.items);
    free(writer->lines.items);
    free(writer->line_list.items);
    free(writer);
}

struct pprof_writer *pprof_begin(const struct profile *profile, pprof_sink *sink, void *context) {
    // On the heap, since the caller may be a thread with a small stack.
    struct pprof_writer *writer = profile->out_of_memory ? NULL : calloc(1, sizeof *writer);
    if (!writer)
        return NULL;
    writer->profile = profile;
    writer->sink = sink;
    writer->context = context;
    if (deflateInit2(&writer->gzip, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, ZLIB_MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        writer->error = ENOMEM;
    writer->gzip.next_out = writer->output;
    writer->gzip.avail_out = sizeof writer->output;
    put_types(writer);
    put_time(writer);
    return writer;
}

int pprof_end(struct pprof_writer *writer, int error) {
    if (!writer->error)
        writer->error = error;
    check_profile(writer);
    if (!writer->error)
        put_the_rest(writer);
    error = writer->error;
    free_writer(writer);
    return error;
}

int pprof_write(const struct profile *profile, pprof_sink *sink, void *context) {
    struct pprof_writer *writer = pprof_begin(profile, sink, context);
    int error = writer ? pprof_end(writer, pprof_put_samples(writer)) : ENOMEM;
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
