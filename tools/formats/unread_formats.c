#include "tools/formats/unread_formats.h"

#include "tools/formats/text_scan.h"

#include <string.h>
#include <zstd.h>

// Its first line has the versions of the program and of the format: "v 10400 3".
static bool is_heaptrack(const void *bytes, size_t size) {
    struct text rest = {bytes, (const char *)bytes + size}, line;
    uint64_t version;
    return take_line(&rest, &line) && take_literal(&line, "v ") && take_hex(&line, &version) &&
           take_hex(&line, &version) && line.at == line.end;
}

static bool is_massif(const void *bytes, size_t size) {
    struct text_lines lines = text_lines_of(bytes, size);
    struct text line;
    if (!next_line(&lines, &line) || !take_literal(&line, "desc:"))
        return false;
    while (next_line(&lines, &line) && take_literal(&line, "desc:")) {
    }
    return take_literal(&line, "cmd:");
}

static bool is_zstd(const void *bytes, size_t size) {
    return size >= 4 && memcmp(bytes, "\x28\xb5\x2f\xfd", 4) == 0;
}

static bool is_packed_heaptrack(const void *bytes, size_t size) {
    char start[64];
    ZSTD_outBuffer unpacked = {start, sizeof start, 0};
    ZSTD_DStream *stream = ZSTD_createDStream();
    if (stream)
        ZSTD_decompressStream(stream, &unpacked, &(ZSTD_inBuffer){bytes, size, 0});
    ZSTD_freeDStream(stream);
    return is_heaptrack(start, unpacked.pos);
}

const char *unread_format(const void *bytes, size_t size) {
    if (is_zstd(bytes, size) ? is_packed_heaptrack(bytes, size) : is_heaptrack(bytes, size))
        return "this is heaptrack's file, which heaptally does not read; 'heaptrack_print "
               "--flamegraph-cost-type peak -F OUT' makes folded stacks of it, which it does";
    if (is_massif(bytes, size))
        return "this is massif's file, which heaptally does not read; ms_print shows it";
    return is_zstd(bytes, size) ? "compressed with zstd: unpack it first, with 'zstd -d'" : NULL;
}
