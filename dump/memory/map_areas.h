// Reads a process's address space from /proc. Nothing here allocates or locks; it may change errno.
#pragma once

#include "dump/base/line_reader.h"
#include "dump/memory/page_counter.h"

#include <limits.h>
#include <sys/types.h>

// One line of /proc/PID/maps. The kernel joins neighbouring mappings that are alike into one.
struct map_area {
    uint64_t start, end, file_offset, inode;
    const char *name; // within the line that was parsed; "" for none
    char access[5];
    bool is_anonymous, is_main_stack;
};

// Opens a file in a process's folder of /proc. A `pid` of 0 is this process.
int open_proc(pid_t pid, const char *name);

// Room for a whole line, with the longest path.
#define MAP_LINE_BYTES (PATH_MAX + 128)
// The project's one parser of such a line, which has no newline.
bool map_area_parse(const char *line, struct map_area *area);
// This needs little stack, and gives no names.
// For a reader of open_proc(pid, "maps"). Call it until it returns false.
bool map_areas_next(struct line_reader *reader, struct map_area *area);

// Whether it looks like a thread's stack. `below` is the area before it.
bool area_is_stack(struct page_counter *counter, const struct map_area *area,
                   const struct map_area *below);
