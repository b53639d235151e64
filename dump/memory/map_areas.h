// Reads a process's address space from /proc. Nothing here allocates or locks; it may change errno.
#pragma once

#include "dump/base/line_reader.h"
#include "dump/memory/page_counter.h"

#include <sys/types.h>

// One line of /proc/PID/maps. The kernel joins neighbouring mappings that are alike into one.
struct map_area {
    uint64_t start, end;
    char access[5];
    bool is_anonymous, is_main_stack;
};

// Opens a file in a process's folder of /proc. A `pid` of 0 is this process.
int open_proc(pid_t pid, const char *name);

// For a reader of open_proc(pid, "maps"). Call it until it returns false.
bool map_areas_next(struct line_reader *reader, struct map_area *area);

// Whether it looks like a thread's stack. `below` is the area before it.
bool area_is_stack(struct page_counter *counter, const struct map_area *area,
                   const struct map_area *below);
