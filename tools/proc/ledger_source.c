#include "tools/proc/ledger_source.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

_Static_assert(sizeof(struct ledger_anchor) == ANCHOR_PAGE_BYTES, "the anchor fills its page");

bool read_exactly(int file, uint64_t offset, void *buffer, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(file, (char *)buffer + done, size - done, (off_t)(offset + done));
        if (got > 0)
            done += got;
        else if (got == 0 || errno != EINTR)
            return false;
    }
    return true;
}

bool anchor_find(int file, uint64_t offset, uint64_t address, uint64_t size,
                 struct ledger_anchor *anchor) {
    for (uint64_t at = 0; size - at >= ANCHOR_PAGE_BYTES; at += ANCHOR_PAGE_BYTES) {
        if (!read_exactly(file, offset + at, anchor, offsetof(struct ledger_anchor, path)))
            return false;
        if (memcmp(anchor->magic, LEDGER_ANCHOR_MAGIC, sizeof anchor->magic) != 0 ||
            anchor->own_address != address + at)
            continue;
        if (!read_exactly(file, offset + at, anchor, sizeof *anchor))
            return false;
        anchor->path[sizeof anchor->path - 1] = '\0';
        return true;
    }
    return false;
}

struct profile *ledger_source_profile(const struct ledger_source *source, const char *name,
                                      const struct profile_request *request,
                                      struct failure *failure) {
    struct snapshot snapshot = {0};
    struct profile *profile = NULL;
    enum ledger_status status = snapshot_read(source, &snapshot);
    if (status == LEDGER_OK)
        profile = snapshot_profile(&snapshot, request);
    else
        fail_ledger_status(failure, name, status, &snapshot.header);
    snapshot_end(&snapshot);
    return profile;
}
