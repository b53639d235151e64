#include "dump/resident.h"

#include "dump/units.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

// The kernel holds its lock for one batch, which takes some microseconds.
#define BATCH_PAGES 512
#define PAGEMAP_PRESENT (UINT64_C(1) << 63)
#define LARGEST_GUARD (128 * KIB)
#define LARGEST_THREAD_STACK (4 * GIB)

// Counts resident pages. mincore is the faster, and works after privileges have been dropped. But
// it serves only this process, and a seccomp filter (systemd's usual one, say) may kill its caller.
struct counter {
    bool may_call_mincore;
    int pagemap; // otherwise
    bool failed;
};

struct mapping {
    uint64_t start, end;
    char access[5];
    bool is_anonymous, is_main_stack;
};

// "self" would name the first thread, which shows no memory once it has exited.
static void proc_path(pid_t pid, const char *name, char path[static 64]) {
    if (pid)
        snprintf(path, 64, "/proc/%d/%s", (int)pid, name);
    else
        snprintf(path, 64, "/proc/thread-self/%s", name);
}

static FILE *open_text(pid_t pid, const char *name) {
    char path[64];
    proc_path(pid, name, path);
    return fopen(path, "re");
}

// Reads the start of the next line, and skips the rest of a long one.
static bool read_line(FILE *file, char *line, int size) {
    if (!fgets(line, size, file))
        return false;
    if (!strchr(line, '\n'))
        for (int c = getc(file); c != '\n' && c != EOF;)
            c = getc(file);
    return true;
}

static bool take_field(const char *line, const char *name, uint64_t unit, uint64_t *value) {
    if (strncmp(line, name, strlen(name)) != 0)
        return false;
    *value = strtoull(line + strlen(name), NULL, 10) * unit;
    return true;
}

// Returns whether the thread is known to be free of seccomp filters.
static bool read_status(pid_t pid, struct resident *resident) {
    FILE *file = open_text(pid, "status");
    if (!file)
        return false;
    uint64_t seccomp_mode = 1;
    int totals = 0;
    for (char line[128]; read_line(file, line, sizeof line);) {
        totals += take_field(line, "RssAnon:", KIB, &resident->anonymous_bytes);
        totals += take_field(line, "RssFile:", KIB, &resident->file_bytes);
        totals += take_field(line, "RssShmem:", KIB, &resident->shared_bytes);
        take_field(line, "VmSwap:", KIB, &resident->swapped_bytes);
        take_field(line, "Seccomp:", 1, &seccomp_mode);
    }
    fclose(file);
    resident->has_totals = totals == 3;
    return seccomp_mode == 0;
}

static size_t resident_in_batch(struct counter *counter, uint64_t page, size_t count,
                                size_t page_bytes) {
    union {
        unsigned char flags[BATCH_PAGES];
        uint64_t entries[BATCH_PAGES];
    } batch;
    size_t resident = 0, size = count * sizeof(uint64_t);
    if (counter->may_call_mincore) {
        // It fails for a stack that has been unmapped meanwhile, which then holds nothing.
        if (mincore((void *)(page * page_bytes), count * page_bytes, batch.flags) == 0)
            for (size_t i = 0; i < count; i++)
                resident += batch.flags[i] & 1;
    } else if (pread(counter->pagemap, &batch, size, page * sizeof(uint64_t)) == (ssize_t)size) {
        for (size_t i = 0; i < count; i++)
            resident += (batch.entries[i] & PAGEMAP_PRESENT) != 0;
    } else {
        counter->failed = true;
    }
    return resident;
}

static uint64_t resident_between(struct counter *counter, uint64_t start, uint64_t end) {
    uint64_t page_bytes = sysconf(_SC_PAGESIZE), pages = 0, last = end / page_bytes;
    for (uint64_t page = start / page_bytes; page < last && !counter->failed; page += BATCH_PAGES)
        pages += resident_in_batch(
            counter, page, last - page < BATCH_PAGES ? last - page : BATCH_PAGES, page_bytes);
    return pages * page_bytes;
}

static bool parse_mapping(const char *line, struct mapping *mapping) {
    uint64_t inode = 0;
    int name_at = 0;
    if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %*s %*s %" SCNu64 " %n", &mapping->start,
               &mapping->end, mapping->access, &inode, &name_at) != 4)
        return false;
    mapping->is_anonymous = inode == 0;
    mapping->is_main_stack = inode == 0 && strcmp(line + name_at, "[stack]\n") == 0;
    return true;
}

// Nothing names a thread's stack, but it lies right above its guard.
static bool is_stack(const struct mapping *mapping, const struct mapping *below) {
    return mapping->is_main_stack ||
           (mapping->is_anonymous && mapping->access[1] == 'w' &&
            mapping->end - mapping->start <= LARGEST_THREAD_STACK && below->is_anonymous &&
            below->end == mapping->start && strcmp(below->access, "---p") == 0 &&
            below->end - below->start <= LARGEST_GUARD);
}

static void read_maps(const struct resident_request *request, struct counter *counter,
                      struct resident *resident) {
    FILE *file = open_text(request->pid, "maps");
    if (!file)
        return;
    struct mapping below = {0}, mapping;
    for (char line[128]; read_line(file, line, sizeof line) && parse_mapping(line, &mapping);) {
        if (mapping.start != request->ledger_address && is_stack(&mapping, &below))
            resident->stack_bytes += resident_between(counter, mapping.start, mapping.end);
        if (mapping.start == request->ledger_address && !mapping.is_anonymous)
            resident->ledger_file_bytes = resident_between(counter, mapping.start, mapping.end);
        below = mapping;
    }
    resident->has_stacks = feof(file) && below.end && !counter->failed;
    fclose(file);
}

struct resident resident_measure(const struct resident_request *request) {
    struct resident resident = {0};
    bool is_unfiltered = read_status(request->pid, &resident);
    if (!resident.has_totals)
        return resident;
    struct counter counter = {.may_call_mincore = is_unfiltered && !request->pid, .pagemap = -1};
    if (!counter.may_call_mincore) {
        char path[64];
        proc_path(request->pid, "pagemap", path);
        counter.pagemap = open(path, O_RDONLY | O_CLOEXEC);
        if (counter.pagemap < 0)
            return resident;
    }
    for (size_t i = 0; request->heap && i < request->heap_range_count; i++) {
        uint64_t end = __atomic_load_n(&request->heap[i].end, __ATOMIC_ACQUIRE);
        uint64_t start = __atomic_load_n(&request->heap[i].start, __ATOMIC_RELAXED);
        resident.heap_bytes += resident_between(&counter, start, end);
    }
    resident.has_heap = request->heap && !counter.failed;
    read_maps(request, &counter, &resident);
    if (counter.pagemap >= 0)
        close(counter.pagemap);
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
        {"#" FACT_MEMORY_STACKS, resident->has_stacks, resident->stack_bytes},
        {"#" FACT_MEMORY_HEAP, resident->has_heap, resident->heap_bytes},
        {"#" FACT_MEMORY_LEDGER_FILE, resident->has_stacks, resident->ledger_file_bytes},
    };
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        if (facts[i].is_known)
            profile_add_fact(profile, facts[i].key, "%" PRIu64, facts[i].bytes);
}
