// Packs the page's data, which tools/render/web/data.js unpacks. It is one zlib stream that holds:
//   columns of little-endian numbers, each on a multiple of 8 bytes;
//   a JSON document, in which an object with the keys "column" ("u32", "f32" or "f64"), "offset"
//     and "count" stands for one of those columns;
//   that document's size, in 4 bytes.
#pragma once

#include "dump/profile/array.h"

#include <jansson.h>
#include <stdint.h>
#include <zlib.h>

struct payload {
    z_stream stream;
    ARRAY(unsigned char) packed;
};

typedef ARRAY(uint32_t) u32_column;
typedef ARRAY(float) f32_column;
typedef ARRAY(double) f64_column;

void payload_begin(struct payload *payload);

// Each packs a column, and returns what stands for it in the document.
json_t *payload_add_u32(struct payload *payload, const u32_column *column);
json_t *payload_add_f32(struct payload *payload, const f32_column *column);
json_t *payload_add_f64(struct payload *payload, const f64_column *column);

// Text from a profile, with \xNN for control and invisible characters as on a terminal, so that one
// name cannot pass for another.
json_t *payload_text(const char *text);

// An array of such texts.
json_t *payload_texts(const char *const *texts, size_t count);

// Returns the payload in base64, for the caller to free. It releases the document and the payload.
char *payload_finish(struct payload *payload, json_t *document);
