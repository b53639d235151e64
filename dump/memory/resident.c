#include "dump/memory/resident.h"

#include "dump/base/units.h"
#include "dump/memory/map_areas.h"
#include "dump/memory/own_memory.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#define USUAL_THREAD_STACK (8 * MIB)
#define LINE_BYTES 128 // what matters is at the start of a line

// Marks a function that has a buffer on the stack. If they were inlined, all their buffers would be
// there at once, and this may run on a program's thread that has very little stack.
#define SEPARATE_FRAME __attribute__((noinline))

static bool take_field(const char *line, const char *name, uint64_t unit, uint64_t *value) {
    if (strncmp(line, name, strlen(name)) != 0)
        return false;
    *value = strtoull(line + strlen(name), NULL, 10) * unit;
    return true;
}

static bool always_uses_huge_pages(void) {
    bool always = false;
    int file = open("/sys/kernel/mm/transparent_hugepage/enabled", O_RDONLY | O_CLOEXEC);
    char line[LINE_BYTES];
    for (struct line_reader reader = {.file = file}; line_reader_next(&reader, line, sizeof line);)
        always |= strstr(line, "[always]") != NULL;
    return always;
}

// Returns whether the thread is known to be free of seccomp filters.
SEPARATE_FRAME static bool read_status(pid_t pid, struct resident *resident) {
    uint64_t seccomp_mode = 1, allows_huge_pages = 1;
    int totals = 0;
    struct line_reader reader = {.file = open_proc(pid, "status")};
    for (char line[LINE_BYTES]; line_reader_next(&reader, line, sizeof line);) {
        totals += take_field(line, "RssAnon:", KIB, &resident->anonymous_bytes);
        totals += take_field(line, "RssFile:", KIB, &resident->file_bytes);
        totals += take_field(line, "RssShmem:", KIB, &resident->shared_bytes);
        take_field(line, "VmSwap:", KIB, &resident->swapped_bytes);
        take_field(line, "THP_enabled:", 1, &allows_huge_pages);
        take_field(line, "Seccomp:", 1, &seccomp_mode);
    }
    resident->has_totals = totals == 3;
    resident->has_huge_pages =
        resident->has_totals && allows_huge_pages && always_uses_huge_pages();
    return seccomp_mode == 0;
}

// Until Linux 6.7, a thread's stack and the program's own mapping above it become one.
SEPARATE_FRAME static bool kernel_merges_stacks(void) {
    struct utsname names;
    return uname(&names) == 0 && strverscmp(names.release, "6.7") < 0;
}

// A stack grows down, so its top is always in use and its bottom hardly ever. If a very large one
// has pages in use near its bottom, those are the top of a stack of the usual size, and the rest is
// a mapping that has merged with it.
static uint64_t resident_in_stack(struct page_counter *counter, const struct map_area *stack) {
    if (!stack->is_main_stack && stack->end - stack->start > 2 * USUAL_THREAD_STACK) {
        uint64_t lowest =
            resident_between(counter, stack->start, stack->start + USUAL_THREAD_STACK);
        if (lowest && kernel_merges_stacks())
            return lowest;
    }
    return resident_between(counter, stack->start, stack->end);
}

static void read_maps(const struct resident_request *request, struct page_counter *counter,
                      struct resident *resident) {
    struct line_reader reader = {.file = open_proc(request->pid, "maps")};
    struct map_area below = {0}, mapping;
    while (map_areas_next(&reader, &mapping)) {
        if (mapping.start != request->ledger_address && area_is_stack(counter, &mapping, &below))
            resident->stack_bytes += resident_in_stack(counter, &mapping);
        if (mapping.start == request->ledger_address && !mapping.is_anonymous)
            resident->ledger_file_bytes = resident_between(counter, mapping.start, mapping.end);
        below = mapping;
    }
    resident->has_stacks = reader.has_ended && below.end && !counter->failed;
}

struct ledger_summary {
    uint64_t live_bytes;
    bool has_pooled_samples;
};

SEPARATE_FRAME static bool read_ledger_totals(const struct ledger_source *ledger,
                                              uint64_t *index_bytes,
                                              struct ledger_summary *summary) {
    struct ledger_header header;
    if (ledger_read_header(ledger, &header) != LEDGER_OK)
        return false;
    *index_bytes = header.index_bytes;
    *summary =
        (struct ledger_summary){ledger_live_bytes(&header), header.python.pooled_address != 0};
    return true;
}

struct page_counter *page_counter_open(pid_t pid) {
    struct page_counter *counter = calloc(1, sizeof *counter);
    if (counter && (counter->pagemap = open_proc(pid, "pagemap")) < 0 &&
        (pid || !read_status(pid, &(struct resident){0}))) {
        free(counter);
        return NULL;
    }
    return counter;
}

void page_counter_close(struct page_counter *counter) {
    if (counter->pagemap >= 0)
        close(counter->pagemap);
    free(counter);
}

static void count_pages(const struct resident_request *request, struct ledger_summary summary,
                        struct resident *resident) {
    struct page_counter *counter = page_counter_open(request->pid);
    if (!counter)
        return;
    read_maps(request, counter, resident);
    resident->has_untouched =
        untouched_estimate(request->ledger, summary.live_bytes, summary.has_pooled_samples, counter,
                           request->allocator, &resident->untouched);
    resident->untouched_free_bytes = allocator_untouched_free_bytes(request->allocator, counter);
    page_counter_close(counter);
}

struct resident resident_measure(const struct resident_request *request) {
    struct resident resident = {0};
    read_status(request->pid, &resident);
    struct ledger_summary summary;
    if (!resident.has_totals ||
        !read_ledger_totals(request->ledger, &resident.index_bytes, &summary))
        return (struct resident){0};
    count_pages(request, summary, &resident);
    resident.has_huge_pages |= request->allocator->asks_for_huge_pages;
    return resident;
}

void resident_add_facts(const struct resident *resident, struct profile *profile) {
    const struct {
        const char *key;
        bool is_known;
        uint64_t bytes;
    } facts[] = {
        {"#" FACT_MEMORY_ANONYMOUS, resident->has_totals, resident->anonymous_bytes},
        {"#" FACT_MEMORY_FILES, resident->has_totals, resident->file_bytes},
        {"#" FACT_MEMORY_SHARED, resident->has_totals, resident->shared_bytes},
        {"#" FACT_MEMORY_SWAPPED, resident->has_totals, resident->swapped_bytes},
        {"#" FACT_MEMORY_INDEXES, resident->has_totals, resident->index_bytes},
        {"#" FACT_MEMORY_STACKS, resident->has_stacks, resident->stack_bytes},
        {"#" FACT_MEMORY_UNTOUCHED, resident->has_untouched, resident->untouched.requested_bytes},
        {"#" FACT_MEMORY_UNTOUCHED_PADDING, resident->has_untouched,
         resident->untouched.padding_bytes},
        {"#" FACT_MEMORY_UNTOUCHED_FREE, resident->has_untouched, resident->untouched_free_bytes},
        {"#" FACT_MEMORY_HUGE_PAGES, resident->has_huge_pages, 1},
        {"#" FACT_MEMORY_LEDGER_FILE, resident->has_stacks, resident->ledger_file_bytes},
    };
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        if (facts[i].is_known)
            profile_add_fact(profile, facts[i].key, "%" PRIu64, facts[i].bytes);
}

void add_own_memory_facts(const struct ledger_source *ledger, const struct ledger_header *header,
                          bool (*ask_jemalloc)(struct jemalloc_counters *counters),
                          struct profile *profile) {
    struct own_memory memory;
    own_memory_open(&memory);
    struct allocator_state allocator =
        allocator_state_read(memory.source, header->addresses[LEDGER_ADDRESS_JEMALLOC]);
    if (!allocator.has_counters && ask_jemalloc)
        allocator.has_counters = ask_jemalloc(&allocator.counters);
    struct resident resident = resident_measure(&(struct resident_request){
        .ledger = ledger, .ledger_address = (uintptr_t)header, .allocator = &allocator});
    own_memory_close(&memory);
    allocator_state_add_facts(&allocator, profile);
    resident_add_facts(&resident, profile);
}
