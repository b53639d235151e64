#include "dump/memory/map_areas.h"

#include "dump/base/units.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LARGEST_GUARD (128 * KIB)
#define LARGEST_THREAD_STACK (4 * GIB)
#define LINE_BYTES 128 // what matters is at the start of a line

// "self" would name the first thread, which shows no memory once it has exited.
int open_proc(pid_t pid, const char *name) {
    char path[64];
    if (pid)
        snprintf(path, sizeof path, "/proc/%d/%s", (int)pid, name);
    else
        snprintf(path, sizeof path, "/proc/thread-self/%s", name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

static const char *next_field(const char *field) {
    field += strcspn(field, " ");
    return field + strspn(field, " ");
}

// A line of /proc/PID/maps has the range, the access, an offset, a device, an inode and a name.
bool map_area_parse(const char *line, struct map_area *area) {
    const char *access = next_field(line), *inode = next_field(next_field(next_field(access)));
    char *dash;
    area->start = strtoull(line, &dash, 16);
    if (*dash != '-' || !*inode || strcspn(access, " ") != sizeof area->access - 1)
        return false;
    area->end = strtoull(dash + 1, NULL, 16);
    memcpy(area->access, access, sizeof area->access - 1);
    area->access[sizeof area->access - 1] = '\0';
    area->file_offset = strtoull(next_field(access), NULL, 16);
    area->inode = strtoull(inode, NULL, 10);
    area->name = next_field(inode);
    area->is_anonymous = area->inode == 0;
    area->is_main_stack = area->is_anonymous && strcmp(area->name, "[stack]") == 0;
    return true;
}

static bool lies_above_guard(const struct map_area *area, const struct map_area *below) {
    return area->end - area->start <= LARGEST_THREAD_STACK && below->is_anonymous &&
           below->end == area->start && strcmp(below->access, "---p") == 0 &&
           below->end - below->start <= LARGEST_GUARD;
}

// Nothing names a thread's stack, but it has a guard at its low end. That is a mapping of its own
// until glibc 2.42. From then on it is marked in the page tables, and neighbouring stacks merge
// into one mapping of any size.
bool area_is_stack(struct page_counter *counter, const struct map_area *area,
                   const struct map_area *below) {
    return area->is_main_stack ||
           (area->is_anonymous && area->access[1] == 'w' &&
            (lies_above_guard(area, below) || is_guard_page(counter, area->start)));
}

bool map_areas_next(struct line_reader *reader, struct map_area *area) {
    for (char line[LINE_BYTES]; line_reader_next(reader, line, sizeof line);)
        if (map_area_parse(line, area)) {
            area->name = "";
            return true;
        }
    return false;
}
