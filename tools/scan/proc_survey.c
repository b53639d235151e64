#include "tools/scan/proc_survey.h"

#include "dump/base/line_reader.h"
#include "dump/memory/map_areas.h"
#include "tools/base/memory.h"
#include "tools/scan/registers.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

// Reading a device's memory can have effects, and the kernel's own pages hold nothing of the heap.
static bool is_ordinary_memory(const char *name) {
    if (fnmatch("/dev/*", name, 0) == 0)
        return fnmatch("/dev/zero*", name, 0) == 0 || fnmatch("/dev/shm/*", name, 0) == 0;
    return fnmatch("\\[v*", name, 0) != 0 && fnmatch("anon_inode:*", name, 0) != 0;
}

void survey_regions(const struct proc_folder *folder, struct address_space *space) {
    struct line_reader reader = {.file = proc_open(folder, "maps", O_RDONLY)};
    char line[MAP_LINE_BYTES];
    uint64_t listed_to = 0; // the list is not read at one moment, so it may repeat itself
    while (line_reader_next(&reader, line, sizeof line)) {
        struct map_area area;
        if (!map_area_parse(line, &area) || area.access[0] != 'r' ||
            !is_ordinary_memory(area.name) || area.end <= listed_to)
            continue;
        *APPEND(space->regions) =
            (struct region){.start = area.start < listed_to ? listed_to : area.start,
                            .limit = area.end,
                            .file_offset = area.file_offset,
                            .path = area.name[0] == '/' ? strdup(area.name) : NULL,
                            .is_writable = area.access[1] == 'w',
                            .is_executable = area.access[2] == 'x',
                            .is_main_stack = area.is_main_stack};
        listed_to = area.end;
    }
}

struct listing {
    const struct proc_folder *folder;
    struct address_space *space;
    bool are_paused;
};

static void read_first_line(const struct listing *listing, pid_t thread, const char *file,
                            char *line, size_t size) {
    char name[32];
    snprintf(name, sizeof name, "task/%d/%s", thread, file);
    struct line_reader reader = {.file = proc_open(listing->folder, name, O_RDONLY)};
    if (!line_reader_next(&reader, line, size))
        line[0] = '\0';
    else
        while (line_reader_next(&reader, (char[1]){0}, 1)) {
        }
}

// The line is "running", or a call's number, its arguments if any, and the stack pointer and pc.
static void read_sleeping_registers(const struct listing *listing, struct scanned_thread *thread) {
    char line[256], *at = line;
    read_first_line(listing, thread->id, "syscall", line, sizeof line);
    size_t count = 0;
    for (char *end; count < THREAD_REGISTERS_MAX; at = end) {
        uint64_t word = strtoull(at, &end, 0);
        if (end == at)
            break;
        thread->registers[count++] = word;
    }
    thread->stack_pointer = count >= 3 ? thread->registers[count - 2] : 0;
}

static bool add_thread(pid_t id, void *context) {
    const struct listing *listing = context;
    struct scanned_thread *thread = APPEND(listing->space->threads);
    thread->id = id;
    read_first_line(listing, id, "comm", thread->name, sizeof thread->name);
    if (!listing->are_paused || !registers_fetch(thread, &(long){0}))
        read_sleeping_registers(listing, thread);
    return true;
}

static void each_id_in(const char *name, bool (*visit)(pid_t, void *), struct listing *listing) {
    char path[64];
    snprintf(path, sizeof path, "%s/%s", listing->folder->path, name);
    proc_each_id(path, visit, listing);
}

void survey_threads(const struct proc_folder *folder, bool are_paused,
                    struct address_space *space) {
    each_id_in("task", add_thread, &(struct listing){folder, space, are_paused});
}

static bool add_descriptor(pid_t number, void *context) {
    const struct listing *listing = context;
    char path[64], kind[32] = "", line[256];
    snprintf(path, sizeof path, "%s/fd/%d", listing->folder->path, number);
    if (readlink(path, kind, sizeof kind - 1) < 0)
        return true;
    listing->space->uses_io_uring |= strcmp(kind, "anon_inode:[io_uring]") == 0;
    if (strcmp(kind, "anon_inode:[eventpoll]") != 0)
        return true;
    snprintf(path, sizeof path, "fdinfo/%d", number);
    struct line_reader reader = {.file = proc_open(listing->folder, path, O_RDONLY)};
    for (uint64_t data; line_reader_next(&reader, line, sizeof line);)
        if (sscanf(line, "tfd: %*d events: %*x data: %" SCNx64, &data) == 1)
            *APPEND(listing->space->epoll_data) = data;
    return true;
}

void survey_descriptors(const struct proc_folder *folder, struct address_space *space) {
    each_id_in("fd", add_descriptor, &(struct listing){.folder = folder, .space = space});
    struct line_reader reader = {.file = proc_open(folder, "timers", O_RDONLY)};
    char line[256];
    for (uint64_t data; line_reader_next(&reader, line, sizeof line);)
        if (sscanf(line, "signal: %*d/%" SCNx64, &data) == 1)
            *APPEND(space->timer_data) = data;
}
