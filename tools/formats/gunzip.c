#include "tools/formats/gunzip.h"

#include "tools/base/input_limits.h"
#include "tools/base/memory.h"

#include <stdlib.h>
#include <string.h>

#define ZLIB_CONST
#include <zlib.h>

// Contents of up to this size are unpacked once. Larger ones are first unpacked only to be
// measured, so a file that unpacks past the limits is refused having taken no more memory than
// this.
#define FIRST_TRY_BYTES (32 * MIB)
#define MEASURING_BYTES (256 * KIB)

enum { DEFLATE_MAX_RATIO = 1032 }; // the most that the format can shrink anything

bool is_gzip(const void *start, size_t size) {
    return size >= 2 && memcmp(start, "\x1f\x8b", 2) == 0;
}

// The ratio is that of the part read so far, so a decompression bomb is refused early, however
// long.
static bool check_size(size_t size, size_t packed_size, struct failure *failure) {
    if (size > INPUT_MAX_BYTES)
        return fail(failure, "too large: it unpacks to more than the limit of %d MiB",
                    (int)(INPUT_MAX_BYTES / MIB));
    if (size > INPUT_RATIO_FREE_BYTES && size / INPUT_MAX_RATIO > packed_size)
        return fail(failure, "too large: it unpacks to more than the limit of %d times its size",
                    INPUT_MAX_RATIO);
    return true;
}

// Unpacks every member of the gzip stream into `room`. If they do not fit, it goes on writing over
// the start of `room`, and only the total `*size` is of use.
static bool inflate_members(z_stream *stream, Bytef *room, size_t room_size, size_t *size,
                            struct failure *failure) {
    size_t packed_size = stream->avail_in;
    stream->next_out = room;
    stream->avail_out = room_size;
    for (*size = 0;;) {
        if (stream->avail_out == 0) {
            stream->next_out = room;
            stream->avail_out = room_size < MEASURING_BYTES ? room_size : MEASURING_BYTES;
        }
        size_t free_before = stream->avail_out;
        int status = inflate(stream, Z_NO_FLUSH);
        *size += free_before - stream->avail_out;
        if (!check_size(*size, packed_size - stream->avail_in, failure))
            return false;
        if (status == Z_STREAM_END && stream->avail_in == 0)
            return true;
        if (status == Z_STREAM_END && !is_gzip(stream->next_in, stream->avail_in))
            return fail(failure, "damaged: other data follows the gzip stream");
        if (status == Z_STREAM_END)
            inflateReset(stream);
        else if (status == Z_BUF_ERROR)
            return fail(failure, "cut off: the gzip stream ends early");
        else if (status != Z_OK)
            return fail(failure, "damaged gzip stream: %s",
                        stream->msg ? stream->msg : zError(status));
    }
}

static void *unpack(const void *packed, size_t packed_size, size_t room_size, size_t *size,
                    struct failure *failure) {
    z_stream stream = {.next_in = packed, .avail_in = packed_size};
    void *room = malloc(room_size);
    allocated(inflateInit2(&stream, GZIP_WINDOW_BITS) == Z_OK ? stream.state : NULL);
    bool is_done = inflate_members(&stream, room, room_size, size, failure);
    inflateEnd(&stream);
    if (is_done)
        return room;
    free(room);
    return NULL;
}

void *gunzip(const void *packed, size_t packed_size, size_t *size, struct failure *failure) {
    size_t most = packed_size * DEFLATE_MAX_RATIO + 1;
    size_t room_size = most < FIRST_TRY_BYTES ? most : FIRST_TRY_BYTES;
    void *contents = unpack(packed, packed_size, room_size, size, failure);
    if (!contents || *size <= room_size)
        return contents;
    free(contents);
    return unpack(packed, packed_size, *size, size, failure);
}
