#include "tools/render/page/payload.h"

#include "tools/base/base64.h"
#include "tools/base/memory.h"
#include "tools/base/text.h"

#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "columns are packed as they are");

// Higher levels are slow on columns that repeat as much as these do.
#define COMPRESSION_LEVEL 3
#define PIECE_BYTES 65536

void payload_begin(struct payload *payload) {
    *payload = (struct payload){0};
    allocated(deflateInit(&payload->stream, COMPRESSION_LEVEL) == Z_OK ? payload : NULL);
}

// Has zlib compress all the input that it has been given.
static void drain(struct payload *payload, int flush) {
    z_stream *stream = &payload->stream;
    do {
        stream->next_out = ARRAY_EXTEND(payload->packed, PIECE_BYTES);
        stream->avail_out = PIECE_BYTES;
        deflate(stream, flush);
        payload->packed.count -= stream->avail_out;
    } while (stream->avail_out == 0);
}

static void pack(struct payload *payload, const void *bytes, size_t size) {
    for (size_t at = 0; at < size; at += PIECE_BYTES) {
        payload->stream.next_in = (Bytef *)bytes + at;
        payload->stream.avail_in = size - at < PIECE_BYTES ? size - at : PIECE_BYTES;
        drain(payload, Z_NO_FLUSH);
    }
}

static json_t *add_column(struct payload *payload, const char *kind, const void *items,
                          size_t count, size_t item_size) {
    static const char PADDING[8];
    json_int_t offset = payload->stream.total_in;
    pack(payload, items, count * item_size);
    pack(payload, PADDING, -payload->stream.total_in % sizeof PADDING);
    return json_pack("{ss sI sI}", "column", kind, "offset", offset, "count", (json_int_t)count);
}

json_t *payload_add_u32(struct payload *payload, const u32_column *column) {
    return add_column(payload, "u32", column->items, column->count, sizeof *column->items);
}

json_t *payload_add_f32(struct payload *payload, const f32_column *column) {
    return add_column(payload, "f32", column->items, column->count, sizeof *column->items);
}

json_t *payload_add_f64(struct payload *payload, const f64_column *column) {
    return add_column(payload, "f64", column->items, column->count, sizeof *column->items);
}

json_t *payload_text(const char *text) {
    char *visible = terminal_text(text);
    json_t *string = json_string(visible);
    free(visible);
    return string;
}

json_t *payload_texts(const char *const *texts, size_t count) {
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, payload_text(texts[i]));
    return list;
}

char *payload_finish(struct payload *payload, json_t *document) {
    char *text = allocated(json_dumps(document, JSON_COMPACT));
    uint32_t size = strlen(text);
    pack(payload, text, size);
    pack(payload, &size, sizeof size);
    drain(payload, Z_FINISH);
    char *base64 = base64_of(payload->packed.items, payload->packed.count);
    free(text);
    json_decref(document);
    deflateEnd(&payload->stream);
    free(payload->packed.items);
    return base64;
}
