// The findings for memory that is in no live object.
#include "tools/analysis/answers/why_drawing.h"
#include "tools/analysis/stats/runtime_notes.h"
#include "tools/base/memory.h"

#include <sys/param.h>

// A row that pins less of the free space than this may be a dense table that has some bad luck.
#define LEAST_PINNED_SHARE 0.1
// The account's own errors are about this large.
#define LEAST_GROWTH_BYTES ((double)MIB)
enum { MOST_PINNERS = 2 };

// Whether RSS grows, and mostly in this place.
static bool grows_in(const struct drawing *drawing, enum place place) {
    double total = 0, here = drawing->growth.bytes[place];
    for (int each = 0; each < PLACE_COUNT; each++)
        total += drawing->growth.bytes[each];
    return MIN(here, total) >= LEAST_GROWTH_BYTES && here >= total / 2;
}

static void add_fragmentation(struct drawing *drawing) {
    int64_t all = drawing_line_bytes(drawing, "slab_free"), left = all;
    if (!drawing_is_notable(drawing, all))
        return;
    why_finding_list rows = drawing_rows(drawing, TYPE_PINNED_SPACE, NULL, NULL);
    const char *unexplained = NULL;
    size_t count = 0;
    ARRAY_EACH (row, rows) {
        if (strncmp(row->name, FRAME_UNEXPLAINED, strlen(FRAME_UNEXPLAINED)) == 0) {
            unexplained = unexplained ?: row->name;
        } else if (count++ < MOST_PINNERS &&
                   (double)row->bytes >= LEAST_PINNED_SHARE * (double)all) {
            struct why_finding *finding = why_add_row(drawing->answer, row);
            finding->kind = WHY_FRAGMENTED;
            left -= finding->bytes = MIN(finding->bytes, left);
            why_set_advice(finding,
                           strdup("Its objects outlive their neighbours, and keep these nearly "
                                  "empty pages in use. Allocate them apart from short-lived "
                                  "ones, or copy them once those are gone."));
        }
    }
    if (left == all || left >= NOTABLE_BYTES)
        why_add_phrase(drawing->answer, WHY_FRAGMENTED, left,
                       left == all && unexplained ? strdup(unexplained)
                                                  : strdup("more free space between live objects"),
                       left == all
                           ? "The few objects that keep these pages in use left too few samples. "
                             "A finer rate, such as `heaptally run --rate 16K`, would name them."
                           : NULL);
    why_end_rows(&rows);
}

static void add_unseen(struct drawing *drawing, enum place place, int64_t bytes, char *phrase,
                       const char *advice) {
    bool grows = grows_in(drawing, place);
    if (bytes <= 0 || (!grows && !drawing_is_notable(drawing, bytes))) {
        free(phrase);
        return;
    }
    struct why_finding *finding =
        why_add_phrase(drawing->answer, WHY_UNSEEN, bytes, phrase, advice);
    finding->is_suspicious = grows;
    finding->bytes_per_hour = grows ? drawing->growth.bytes[place] / drawing->hours : 0;
}

// What the program maps for itself: rows that grow, and then the memory that no row looks into.
static void add_mappings(struct drawing *drawing, const struct leak_report *verdicts) {
    why_finding_list rows = drawing_rows(drawing, TYPE_MAPPED_RESIDENT, verdicts, NULL);
    int64_t anonymous = (int64_t)drawing->residence.bytes[PLACE_ANONYMOUS];
    int64_t room = anonymous + (int64_t)drawing->residence.bytes[PLACE_FILES];
    const char *private_heap = private_heap_advice(drawing->profile), *mapper = NULL;
    size_t count = 0;
    ARRAY_EACH (row, rows) {
        if (*row->name == '[' || row->bytes < drawing->least_bytes || row->bytes > room)
            continue;
        if (row->kind == WHY_GROWING && !private_heap && count++ < MOST_TROUBLES) {
            room -= row->bytes;
            anonymous -= row->bytes;
            drawing->growth.bytes[PLACE_ANONYMOUS] = 0; // it has been seen
            why_add_row(drawing->answer, row);
        } else if (!mapper && row->bytes >= anonymous / 2 &&
                   drawing_line_bytes(drawing, "mappings") >= anonymous / 2) {
            mapper = row->place;
        }
    }
    add_unseen(drawing, PLACE_ANONYMOUS, anonymous,
               mapper && !private_heap ? format_text("memory that %s maps for itself", mapper)
                                       : strdup("memory that never came from malloc"),
               private_heap
                   ?: mapper
                      ? "If that is an allocator, have it use malloc to see what is in there."
                      : "It is static data, or a private allocator's. `heaptally info` has "
                        "the account, and `pmap -x` the addresses.");
    why_end_rows(&rows);
}

void draw_outside_the_heap(struct drawing *drawing, const struct leak_report *verdicts) {
    const double *bytes = drawing->residence.bytes;
    add_fragmentation(drawing);
    if (drawing_is_notable(drawing, drawing_line_bytes(drawing, "python_pools")))
        why_add_phrase(drawing->answer, WHY_FRAGMENTED, drawing_line_bytes(drawing, "python_pools"),
                       strdup("free space in Python's pools"),
                       "Small objects that have outlived their neighbours keep it. Build fewer "
                       "temporary ones at once, or build them in a process that ends.");
    add_mappings(drawing, verdicts);
    add_unseen(drawing, PLACE_STACKS, (int64_t)bytes[PLACE_STACKS], strdup("threads' stacks"),
               "Count the threads, and see that each one that ends is joined or detached.");
    bool was_attached = profile_fact(drawing->profile, FACT_ATTACHED);
    add_unseen(
        drawing, PLACE_UNKNOWN, (int64_t)bytes[PLACE_UNKNOWN],
        strdup(was_attached ? "memory from before the attach, or not from malloc"
                            : "memory that no sample shows"),
        profile_fact(drawing->profile, FACT_OWN_MALLOC) && !was_attached
            ? "It is the allocator's free space and padding, or static data. `heaptally run` with "
              "the default --malloc jemalloc tells those apart."
            : "It was allocated while nothing was sampled, or is the allocator's free space. "
              "Start the program with `heaptally run` to see all of it.");
    add_unseen(drawing, PLACE_FILES, drawing_line_bytes(drawing, "shared"), strdup("shared memory"),
               "`heaptally top --type mapped_resident` shows who mapped it.");
}
