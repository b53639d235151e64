// Runtimes reserve far more than they use, and looking at each page of a terabyte would take
// seconds. So this goes by the process's maps, and passes over what is plainly a reservation.
#include "dump/memory/mapped_pages.h"

#include "dump/memory/map_areas.h"
#include "dump/memory/resident.h"

#include <stdlib.h>
#include <string.h>

// A program may take away access to pages that it has used, but hardly to so many in a row.
#define LARGEST_COUNTED_WITHOUT_ACCESS GIB
// Looking through this much empty address space takes about 50 ms. The rest of the area is then
// given up, and the profile says so.
#define LONGEST_EMPTY_RUN (64 * GIB)
#define STEP_BYTES GIB

static uint64_t lower(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

static uint64_t count_range(struct page_counter *counter, uint64_t start, uint64_t end,
                            struct snapshot_residency *residency) {
    uint64_t resident = 0, at = start;
    for (uint64_t empty_bytes = 0; at < end && empty_bytes < LONGEST_EMPTY_RUN;) {
        uint64_t next = lower(at + STEP_BYTES, end), found = resident_between(counter, at, next);
        empty_bytes = found ? 0 : empty_bytes + STEP_BYTES;
        resident += found;
        at = next;
    }
    residency->uncounted_bytes += end - at;
    return resident;
}

static bool is_reservation(const struct map_area *area) {
    return strncmp(area->access, "---", 3) == 0 &&
           area->end - area->start >= LARGEST_COUNTED_WITHOUT_ACCESS;
}

// The mappings from `first` on all end after the area's start.
static void count_area(struct page_counter *counter, const struct map_area *area,
                       const struct map_area *below, size_t first, struct snapshot *snapshot) {
    struct snapshot_residency *residency = &snapshot->residency;
    uint64_t in_area = 0;
    for (size_t i = first; i < snapshot->mappings.count; i++) {
        const struct snapshot_sample *mapping = &snapshot->mappings.items[i];
        if (mapping->address >= area->end)
            break;
        uint64_t start = mapping->address > area->start ? mapping->address : area->start;
        uint64_t end = lower(mapping->address + mapping->size, area->end);
        uint64_t resident = count_range(counter, start, end, residency);
        residency->bytes[i] += resident;
        in_area += resident;
    }
    if (!area->is_anonymous) {
        residency->counts_page_cache |= in_area && counter->pagemap < 0;
        return;
    }
    residency->anonymous_bytes += in_area;
    if (in_area && area_is_stack(counter, area, below))
        residency->stack_bytes += in_area;
}

static bool count_areas(struct page_counter *counter, pid_t pid, struct snapshot *snapshot) {
    const struct snapshot_sample *mappings = snapshot->mappings.items;
    struct line_reader reader = {.file = open_proc(pid, "maps")};
    struct map_area below = {0}, area;
    for (size_t first = 0; map_areas_next(&reader, &area); below = area) {
        // A line can repeat addresses, if the maps changed between two reads.
        area.start = area.start > below.end ? area.start : below.end;
        area.end = area.end > area.start ? area.end : area.start;
        while (first < snapshot->mappings.count &&
               mappings[first].address + mappings[first].size <= area.start)
            first++;
        if (!is_reservation(&area))
            count_area(counter, &area, &below, first, snapshot);
    }
    return reader.has_ended && below.end && !counter->failed;
}

void mapped_pages_count(struct snapshot *snapshot, pid_t pid) {
    if (!snapshot_has_mappings(snapshot))
        return;
    struct snapshot_residency *residency = &snapshot->residency;
    residency->bytes = calloc(snapshot->mappings.count + 1, sizeof *residency->bytes);
    if (!residency->bytes || !snapshot->mappings.count)
        return;
    struct page_counter *counter = page_counter_open(pid);
    if (!counter || !count_areas(counter, pid, snapshot)) {
        free(residency->bytes);
        *residency = (struct snapshot_residency){0};
    }
    if (counter)
        page_counter_close(counter);
}
