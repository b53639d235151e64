#include "tools/source/ledger_load.h"

#include "tools/base/input_limits.h"
#include "tools/formats/gunzip.h"
#include "tools/proc/core_file.h"
#include "tools/proc/ledger_file.h"
#include "tools/proc/process.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define ZLIB_CONST
#include <zlib.h>

enum { MAGIC_BYTES = sizeof LEDGER_MAGIC - 1 };

struct profile *load_process(pid_t pid, bool peak, struct failure *failure) {
    struct process *process = process_open(pid, failure);
    struct profile *profile = process ? process_profile(process, peak, failure) : NULL;
    process_close(process);
    return profile;
}

bool load_ledger_in_place(int file, const char *name, bool peak, struct profile **profile,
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
            return fail(failure, "out of memory");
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

bool load_ledger_from_bytes(const void *bytes, size_t size, const char *name, bool peak,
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
