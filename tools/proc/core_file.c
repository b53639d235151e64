#include "tools/proc/core_file.h"

#include "dump/memory/allocator_state.h"
#include "dump/memory/pinned.h"
#include "dump/profile/heap_profile.h"
#include "tools/base/memory.h"
#include "tools/proc/ledger_source.h"

#include <errno.h>
#include <gelf.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

// The library's data is a small segment of its own, so a huge heap need not be searched.
#define ANCHOR_SEGMENT_MAX_BYTES (4 * MIB)

bool is_elf_file(const void *start, size_t size) {
    return size >= SELFMAG && memcmp(start, ELFMAG, SELFMAG) == 0;
}

bool core_is_cut_off(const struct core *core) {
    return core->whole_bytes > core->file_bytes;
}

static void expect_bytes(struct core *core, uint64_t offset, uint64_t size) {
    uint64_t end = offset + size < offset ? UINT64_MAX : offset + size;
    if (size && end > core->whole_bytes)
        core->whole_bytes = end;
}

bool core_fail_cut_off(const struct core *core, struct failure *failure) {
    return fail(failure,
                "%s: the core dump is cut off, at %" PRIu64 " of at least %" PRIu64
                " bytes; check `ulimit -c` and the free space where it was written",
                core->name, core->file_bytes, core->whole_bytes);
}

static int compare_addresses(const void *left, const void *right) {
    const struct core_segment *a = left, *b = right;
    return (a->address > b->address) - (a->address < b->address);
}

static bool fail_elf(const struct core *core, struct failure *failure) {
    if (core_is_cut_off(core))
        return core_fail_cut_off(core, failure);
    return fail(failure, "%s: the core dump is damaged: %s", core->name, elf_errmsg(-1));
}

static bool list_segments(struct core *core, Elf *elf, struct failure *failure) {
    GElf_Ehdr header;
    expect_bytes(core, 0, sizeof header);
    if (!gelf_getehdr(elf, &header))
        return fail_elf(core, failure);
    if (header.e_type != ET_CORE)
        return fail(failure, "%s: a program or library, not a profile or a core dump", core->name);
    expect_bytes(core, header.e_phoff, header.e_phnum * sizeof(GElf_Phdr));
    size_t count;
    if (core_is_cut_off(core) || elf_getphdrnum(elf, &count) != 0)
        return fail_elf(core, failure);
    for (size_t index = 0; index < count; index++) {
        GElf_Phdr entry;
        if (!gelf_getphdr(elf, (int)index, &entry))
            return fail_elf(core, failure);
        expect_bytes(core, entry.p_offset, entry.p_filesz);
        if (entry.p_type != PT_LOAD || entry.p_filesz == 0)
            continue;
        *APPEND(core->segments) = (struct core_segment){.address = entry.p_vaddr,
                                                        .offset = entry.p_offset,
                                                        .size = entry.p_filesz,
                                                        .is_writable = entry.p_flags & PF_W};
    }
    if (core->segments.count)
        qsort(core->segments.items, core->segments.count, sizeof(struct core_segment),
              compare_addresses);
    return true;
}

static bool read_segments(struct core *core, struct failure *failure) {
    struct stat facts;
    if (fstat(core->file, &facts) != 0)
        return fail(failure, "%s: %s", core->name, strerror(errno));
    core->file_bytes = facts.st_size;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(core->file, ELF_C_READ, NULL);
    bool is_listed = list_segments(core, elf, failure);
    elf_end(elf);
    return is_listed;
}

static bool find_anchor(struct core *core, struct failure *failure) {
    uint64_t searched_bytes = 0; // passes the file's size only if forged segments overlap
    ARRAY_EACH (segment, core->segments) {
        if (!segment->is_writable || segment->size > ANCHOR_SEGMENT_MAX_BYTES ||
            segment->offset >= core->file_bytes || searched_bytes > core->file_bytes)
            continue;
        searched_bytes += segment->size;
        if (anchor_find(core->file, segment->offset, segment->address, segment->size,
                        &core->anchor) &&
            core->anchor.ledger_address)
            return true;
    }
    if (core_is_cut_off(core))
        return core_fail_cut_off(core, failure);
    return fail_because(failure, CAUSE_UNPROFILED,
                        "%s: no ledger in this core dump; the process did not run with "
                        "libheaptally.so, or its coredump_filter left private memory out",
                        core->name);
}

static int compare_with_segment(const void *key, const void *item) {
    uint64_t address = *(const uint64_t *)key;
    const struct core_segment *segment = item;
    return address < segment->address ? -1 : address - segment->address >= segment->size;
}

bool core_read_memory(void *context, uint64_t address, void *to, size_t size) {
    const struct core *core = context;
    char *buffer = to;
    while (size) {
        const struct core_segment *segment =
            bsearch(&address, core->segments.items, core->segments.count, sizeof *segment,
                    compare_with_segment);
        if (!segment)
            return false;
        uint64_t within = address - segment->address;
        size_t part = segment->size - within < size ? segment->size - within : size;
        if (!read_exactly(core->file, segment->offset + within, buffer, part))
            return false;
        address += part;
        buffer += part;
        size -= part;
    }
    return true;
}

static bool read_ledger(void *context, uint64_t offset, void *buffer, size_t size) {
    struct core *core = context;
    // Overlapping segments must not make a ledger that is larger than its file.
    if (offset < core->file_bytes &&
        core_read_memory(core, core->anchor.ledger_address + offset, buffer, size))
        return true;
    core->lacks_memory = true;
    return false;
}

// Replaces the reader's error where the core dump tells more.
static void explain_failure(const struct core *core, struct failure *failure) {
    if (core->anchor.path[0])
        fail(failure,
             "%s: the process kept its ledger in a file, which core dumps leave out; "
             "read that instead: %s",
             core->name, core->anchor.path);
    else if (core->lacks_memory && core_is_cut_off(core))
        core_fail_cut_off(core, failure);
    else if (core->lacks_memory)
        fail(failure, "%s: the core dump leaves out some of the ledger's memory", core->name);
}

static void add_memory_facts(struct core *core, const struct ledger_source *ledger,
                             struct profile *profile) {
    struct ledger_header header;
    if (ledger_read_header(ledger, &header) != LEDGER_OK)
        return;
    struct allocator_state allocator = allocator_state_read(
        (struct memory_source){core_read_memory, core}, header.addresses[LEDGER_ADDRESS_JEMALLOC]);
    allocator_state_add_facts(&allocator, profile);
}

struct ledger_source core_ledger(struct core *core) {
    return (struct ledger_source){
        .read = read_ledger, .context = core, .memory = {core_read_memory, core}};
}

static struct profile *read_profile(struct core *core, bool peak, struct failure *failure) {
    struct ledger_source source = core_ledger(core);
    struct profile_request request = {.reason = "core", .peak = peak};
    struct pins pins;
    pins_measure(&pins, &source, (struct memory_source){core_read_memory, core});
    source.pins = &pins;
    struct profile *profile = ledger_source_profile(&source, core->name, &request, failure);
    pins_end(&pins);
    if (!profile)
        explain_failure(core, failure);
    else if (core_is_cut_off(core))
        profile_add_fact(profile, FACT_WARNING,
                         "the core dump is cut off, but the ledger in it is whole");
    else if (!peak)
        add_memory_facts(core, &source, profile);
    return profile;
}

bool core_open(struct core *core, int file, const char *name, struct failure *failure) {
    *core = (struct core){.file = file, .name = name};
    return read_segments(core, failure) && find_anchor(core, failure);
}

void core_end(struct core *core) {
    free(core->segments.items);
}

struct profile *core_file_profile(int file, const char *name, bool peak, struct failure *failure) {
    struct core core;
    struct profile *profile =
        core_open(&core, file, name, failure) ? read_profile(&core, peak, failure) : NULL;
    core_end(&core);
    return profile;
}
