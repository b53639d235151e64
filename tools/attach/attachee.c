#include "tools/attach/attachee.h"

#include "dump/memory/map_areas.h"
#include "tools/base/memory.h"
#include "tools/proc/rights.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

enum { PAGE_BYTES = 4096 };

bool attachee_read(const struct attachee *attachee, uint64_t address, void *bytes, size_t size) {
    return pread(attachee->memory, bytes, size, (off_t)address) == (ssize_t)size;
}

bool attachee_write(const struct attachee *attachee, uint64_t address, const void *bytes,
                    size_t size) {
    return pwrite(attachee->memory, bytes, size, (off_t)address) == (ssize_t)size;
}

static void seek_attachment(struct attachee *attachee, const struct map_area *area) {
    struct attachment found;
    for (uint64_t page = area->start; page < area->end; page += PAGE_BYTES)
        if (attachee_read(attachee, page, &found, sizeof found) && found.own_address == page &&
            memcmp(found.magic, ATTACHMENT_MAGIC, sizeof found.magic) == 0 &&
            found.slot_count <= MOST_SLOTS)
            attachee->attachment = found;
}

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

void attachee_refresh(struct attachee *attachee) {
    struct line_reader reader = {.file = proc_open(&attachee->folder, "maps", O_RDONLY)};
    struct map_area area;
    attachee->writable.count = 0;
    for (char line[MAP_LINE_BYTES]; line_reader_next(&reader, line, sizeof line);) {
        if (!map_area_parse(line, &area) || area.access[1] != 'w')
            continue;
        *APPEND(attachee->writable) = (struct address_range){area.start, area.end};
        attachee->is_preloaded |= starts_with(basename(area.name), "libheaptally");
        if (starts_with(area.name, "/memfd:libheaptally"))
            seek_attachment(attachee, &area);
    }
}

const struct address_range *attachee_writable_at(const struct attachee *attachee,
                                                 uint64_t address) {
    ARRAY_EACH (range, attachee->writable)
        if (address >= range->start && address < range->limit)
            return range;
    return NULL;
}

bool attachee_open(struct attachee *attachee, pid_t pid, struct failure *failure) {
    *attachee = (struct attachee){.pid = pid};
    int error = proc_find_folder(pid, &attachee->folder);
    if (!error && strtol(thread_status_field(pid, "Tgid"), NULL, 10) != pid)
        return fail(failure, "it is a thread of process %s", thread_status_field(pid, "Tgid"));
    if (!error && (attachee->memory = proc_open(&attachee->folder, "mem", O_RDWR)) < 0)
        error = errno;
    if (error == EACCES || error == EPERM)
        return fail_because(
            failure, CAUSE_REFUSED,
            "the kernel refuses access to its memory, which takes the same right as "
            "a debugger needs; %s",
            remedy_for_memory());
    if (error)
        return fail_because(failure, CAUSE_GONE, "%s",
                            error == ENOENT ? "there is no such process"
                                            : "it has exited, or is part of the kernel");
    flock(open_proc(pid, "status"), LOCK_EX);
    attachee_refresh(attachee);
    return !attachee->attachment.own_address ||
           attachee->attachment.version == ATTACHMENT_VERSION ||
           fail(failure, "another version of heaptally has been attached to it; use that one");
}
