#include "tools/source/read_file.h"

#define ZLIB_CONST
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "dump/base/clock.h"
#include "tools/analysis/stats/peak.h"
#include "tools/base/input_limits.h"
#include "tools/formats/folded_read.h"
#include "tools/formats/gperftools_cpu.h"
#include "tools/formats/gunzip.h"
#include "tools/formats/pprof_read.h"
#include "tools/formats/text_heap.h"
#include "tools/formats/unread_formats.h"
#include "tools/proc/core_file.h"
#include "tools/proc/ledger_file.h"
#include "tools/proc/pid.h"

#define READ_BYTES (64 * KIB)
typedef ARRAY(char) byte_list;

enum { MAGIC_BYTES = sizeof LEDGER_MAGIC - 1 };

// This and load_ledger_from_bytes are false if the contents are neither a ledger nor a core dump,
// and else set `*profile`. This one reads only what it needs, and takes nothing gzipped.
static bool load_ledger_in_place(int file, const char *name, bool peak, struct profile **profile,
                                 struct failure *failure) {
    char start[MAGIC_BYTES];
    ssize_t size = pread(file, start, sizeof start, 0);
    if (size > 0 && is_ledger_file(start, size))
        *profile = ledger_file_profile(file, name, peak, failure);
    else if (size > 0 && is_elf_file(start, size))
        *profile = core_file_profile(file, name, peak, failure);
    else
        return false;
    return true;
}

static bool starts_like_ledger(const void *bytes, size_t size) {
    Bytef start[MAGIC_BYTES];
    z_stream stream = {
        .next_in = bytes, .avail_in = size, .next_out = start, .avail_out = sizeof start};
    if (is_gzip(bytes, size) && inflateInit2(&stream, GZIP_WINDOW_BITS) == Z_OK) {
        inflate(&stream, Z_SYNC_FLUSH);
        inflateEnd(&stream);
        bytes = start;
        size = stream.total_out;
    }
    return is_ledger_file(bytes, size) || is_elf_file(bytes, size);
}

// A ledger file is sparse: mostly zeros that take no room. gunzip's limits would refuse it as a
// bomb, so this unpacks it to a sparse file, and limits only the blocks that hold something.
static bool unpack_sparsely(gzFile packed, int file, struct failure *failure) {
    static const char ZEROS[LEDGER_BLOCK_BYTES];
    char block[LEDGER_BLOCK_BYTES];
    uint64_t offset = 0, stored_bytes = 0;
    for (int size; (size = gzread(packed, block, sizeof block)) > 0; offset += size) {
        bool is_hole = memcmp(block, ZEROS, size) == 0;
        stored_bytes += is_hole ? 0 : size;
        if (stored_bytes > INPUT_MAX_BYTES || offset >= LEDGER_MAX_BYTES)
            return fail(failure, "too large to read from a pipe or gzipped; give the plain file");
        if (!is_hole && pwrite(file, block, size, (off_t)offset) != size)
            return fail(failure, "cannot copy it to memory: %s", strerror(errno));
    }
    int status;
    gzerror(packed, &status);
    if (status != Z_OK)
        return fail(failure, status == Z_BUF_ERROR ? "cut off: the gzip stream ends early"
                                                   : "damaged gzip stream");
    return ftruncate(file, (off_t)offset) == 0 || fail(failure, "%s", strerror(errno));
}

// gzread passes plain bytes through.
static bool unpack_into(int file, const void *bytes, size_t size, struct failure *failure) {
    int copy = memfd_create("packed", MFD_CLOEXEC);
    gzFile packed = NULL;
    if (file < 0 || copy < 0 || pwrite(copy, bytes, size, 0) != (ssize_t)size ||
        !(packed = gzdopen(copy, "rb"))) {
        fail(failure, "cannot copy it to memory: %s", strerror(errno));
        close(copy);
        return false;
    }
    bool is_unpacked = unpack_sparsely(packed, file, failure);
    gzclose(packed);
    return is_unpacked;
}

static bool load_ledger_from_bytes(const void *bytes, size_t size, const char *name, bool peak,
                                   struct profile **profile, struct failure *failure) {
    if (!starts_like_ledger(bytes, size))
        return false;
    struct failure cause;
    int file = memfd_create("unpacked", MFD_CLOEXEC);
    *profile = NULL;
    if (unpack_into(file, bytes, size, &cause))
        load_ledger_in_place(file, name, peak, profile, failure);
    else
        fail(failure, "%s: %s", name, cause.text);
    close(file);
    return true;
}

const char *input_name(const char *argument) {
    if (strcmp(argument, EVERY_PROCESS) == 0)
        return "all processes";
    return strcmp(argument, "-") == 0 ? "standard input" : argument;
}

static struct profile *decode_unpacked(const void *bytes, size_t size, int64_t written_ns,
                                       enum file_part part, struct failure *failure) {
    const char *refusal = size ? unread_format(bytes, size) : "the file is empty";
    if (refusal) {
        fail(failure, "%s", refusal);
        return NULL;
    }
    struct profile *profile;
    if (is_gperftools_cpu(bytes, size))
        profile = gperftools_cpu_read(bytes, size, failure);
    else if (is_text_heap(bytes, size))
        profile = text_heap_read(bytes, size, failure);
    else if (is_folded(bytes, size))
        profile = folded_read(bytes, size, failure);
    else
        return (part == FILE_OUTLINE ? pprof_read_outline : pprof_read)(bytes, size, failure);
    if (profile) // these formats state no time, and a series of them needs one
        profile->time_ns = written_ns;
    return profile;
}

static bool check_totals(const struct profile *profile, struct failure *failure) {
    for (size_t type = 0; type < profile->types.count; type++) {
        uint64_t total = 0;
        for (size_t sample = 0; sample < profile->samples.count; sample++) {
            int64_t amount = profile_values(profile, sample)[type].amount;
            total += amount < 0 ? -(uint64_t)amount : (uint64_t)amount;
            if (total > INPUT_MAX_TOTAL)
                return fail(failure, "too large: its values add up to more than the limit of 2^62");
        }
    }
    return true;
}

static struct profile *decode(const void *bytes, size_t size, int64_t written_ns,
                              enum file_part part, struct failure *failure) {
    void *unpacked = NULL;
    if (is_gzip(bytes, size)) {
        bytes = unpacked = gunzip(bytes, size, &size, failure);
        if (!unpacked)
            return NULL;
    }
    struct profile *profile = decode_unpacked(bytes, size, written_ns, part, failure);
    free(unpacked);
    if (profile && !check_totals(profile, failure)) {
        profile_free(profile);
        return NULL;
    }
    return profile;
}

struct profile *decode_profile(const void *bytes, size_t size, struct failure *failure) {
    return decode(bytes, size, 0, FILE_WHOLE, failure);
}

// 0 for a pipe.
static int64_t modified_ns(int file) {
    struct stat status;
    if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode))
        return 0;
    return (int64_t)timespec_ns(status.st_mtim);
}

static bool read_to_end(int file, byte_list *bytes, struct failure *failure) {
    struct stat status;
    bool is_too_large = fstat(file, &status) == 0 && (uint64_t)status.st_size > INPUT_MAX_BYTES;
    while (!is_too_large) {
        char *room = ARRAY_EXTEND(*bytes, READ_BYTES);
        ssize_t size = TEMP_FAILURE_RETRY(read(file, room, READ_BYTES));
        if (size < 0)
            return fail(failure, "%s", strerror(errno));
        bytes->count -= READ_BYTES - size;
        if (size == 0)
            return true;
        is_too_large = bytes->count > INPUT_MAX_BYTES;
    }
    return fail(failure, "too large: the limit is %d MiB", (int)(INPUT_MAX_BYTES / MIB));
}

static struct profile *read_open_file(int file, const char *name, enum file_part part,
                                      struct failure *failure) {
    bool peak = part == FILE_PEAK;
    struct profile *profile = NULL;
    if (load_ledger_in_place(file, name, peak, &profile, failure))
        return profile;
    byte_list bytes = {0};
    struct failure cause;
    if (isatty(file))
        fail(failure, "%s: a terminal is not a profile", name);
    else if (!read_to_end(file, &bytes, &cause) ||
             (!load_ledger_from_bytes(bytes.items, bytes.count, name, peak, &profile, failure) &&
              !(profile = decode(bytes.items, bytes.count, modified_ns(file), part, &cause))))
        fail(failure, "%s: %s", name, cause.text);
    if (profile && peak)
        turn_into_peak(profile);
    free(bytes.items);
    return profile;
}

struct profile *read_file(const char *path, enum file_part part, bool must_be_regular,
                          struct failure *failure) {
    bool is_stdin = strcmp(path, "-") == 0;
    int flags = O_RDONLY | O_CLOEXEC | O_NOCTTY | (must_be_regular ? O_NONBLOCK : 0);
    int file = is_stdin ? STDIN_FILENO : open(path, flags);
    struct stat status;
    struct profile *profile = NULL;
    if (file < 0)
        fail(failure, "%s: %s", path, strerror(errno));
    else if (must_be_regular && (fstat(file, &status) != 0 || !S_ISREG(status.st_mode)))
        fail(failure, "%s: " NOT_REGULAR, path);
    else
        profile = read_open_file(file, input_name(path), part, failure);
    if (file >= 0 && !is_stdin)
        close(file);
    return profile;
}
