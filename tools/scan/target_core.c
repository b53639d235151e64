// A core dump as a target, from the kernel or from gcore. All that it says is untrusted.
#include "dump/base/bisect.h"
#include "dump/ledger/snapshot_profile.h"
#include "dump/memory/pinned.h"
#include "tools/base/memory.h"
#include "tools/proc/core_file.h"
#include "tools/scan/registers.h"

#include <gelf.h>
#include <string.h>
#include <sys/param.h>
#include <sys/procfs.h>

#if defined(__x86_64__)
#define OWN_MACHINE EM_X86_64
#elif defined(__aarch64__)
#define OWN_MACHINE EM_AARCH64
#endif

struct core_target {
    struct target target;
    struct core core;
    struct ledger_source ledger;
};

struct notes {
    struct address_space *space;
    uint64_t in_main_stack; // an address
};

// A count, a page size, that many triples of start, end and offset in pages, and as many paths.
static void add_files(struct address_space *space, const char *bytes, size_t size) {
    uint64_t head[2], entry[3];
    if (size < sizeof head)
        return;
    memcpy(head, bytes, sizeof head);
    if (head[0] > (size - sizeof head) / sizeof entry)
        return;
    size_t path_at = sizeof head + head[0] * sizeof entry;
    for (uint64_t i = 0; i < head[0] && path_at < size; i++) {
        memcpy(entry, bytes + sizeof head + i * sizeof entry, sizeof entry);
        char *path = strndup(bytes + path_at, size - path_at);
        path_at += strlen(path) + 1;
        *APPEND(space->regions) =
            (struct region){entry[0], entry[1], entry[2] * head[1], .path = path};
    }
}

static void add_thread(struct address_space *space, const char *bytes) {
    struct elf_prstatus status;
    struct user_regs_struct general;
    memcpy(&status, bytes, sizeof status);
    memcpy(&general, &status.pr_reg, sizeof general);
    struct scanned_thread *thread = APPEND(space->threads);
    thread->id = status.pr_pid;
    registers_set(thread, &general);
}

static void read_note(struct notes *notes, uint32_t type, const char *bytes, size_t size) {
    struct address_space *space = notes->space;
    if (type == NT_FILE)
        add_files(space, bytes, size);
    else if (type == NT_PRSTATUS && size >= sizeof(struct elf_prstatus))
        add_thread(space, bytes);
    else if (type == NT_PRFPREG && space->threads.count)
        registers_set_vector(&space->threads.items[space->threads.count - 1], bytes, size);
    else if (type == NT_PRPSINFO && size >= sizeof(struct elf_prpsinfo))
        memcpy(&space->main_thread, bytes + offsetof(struct elf_prpsinfo, pr_pid), sizeof(pid_t));
    uint64_t pair[2];
    for (size_t at = 0; type == NT_AUXV && at + sizeof pair <= size; at += sizeof pair) {
        memcpy(pair, bytes + at, sizeof pair);
        notes->in_main_stack = pair[0] == AT_RANDOM ? pair[1] : notes->in_main_stack;
    }
}

static void read_notes(struct notes *notes, Elf *elf, const GElf_Phdr *segment) {
    Elf_Data *data =
        elf_getdata_rawchunk(elf, (int64_t)segment->p_offset, segment->p_filesz, ELF_T_NHDR);
    GElf_Nhdr note;
    for (size_t at = 0, name_at, body_at;
         data && (at = gelf_getnote(data, at, &note, &name_at, &body_at));) {
        const char *bytes = data->d_buf;
        if (note.n_namesz == sizeof "CORE" && memcmp(bytes + name_at, "CORE", sizeof "CORE") == 0)
            read_note(notes, note.n_type, bytes + body_at, note.n_descsz);
    }
}

static int by_start(const void *left, const void *right) {
    const struct region *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

// A mapped file is listed by a note, which has its path, and may also have a segment, which has
// its permissions.
static void join_regions(struct address_space *space, uint64_t in_main_stack) {
    SORT(space->regions, by_start);
    size_t count = 0;
    ARRAY_EACH (region, space->regions) {
        struct region *last = count ? &space->regions.items[count - 1] : NULL;
        if (last && region->start == last->start && !(last->path && region->path)) {
            last->is_writable |= region->is_writable;
            last->is_executable |= region->is_executable;
            last->file_offset |= region->file_offset;
            last->path = last->path ? last->path : region->path;
        } else if ((last && region->start < last->limit) || region->limit <= region->start) {
            free(region->path);
        } else {
            region->is_main_stack = in_main_stack >= region->start && in_main_stack < region->limit;
            space->regions.items[count++] = *region;
        }
    }
    space->regions.count = count;
}

static bool survey(struct target *target, struct address_space *space, struct failure *failure) {
    struct notes notes = {.space = space};
    Elf *elf = elf_begin(((struct core_target *)target)->core.file, ELF_C_READ, NULL);
    GElf_Ehdr header;
    bool is_native = gelf_getehdr(elf, &header) && header.e_machine == OWN_MACHINE;
    bool has_notes = false;
    GElf_Phdr segment;
    for (int index = 0; is_native && gelf_getphdr(elf, index, &segment); index++) {
        if (segment.p_type == PT_NOTE && !has_notes)
            read_notes(&notes, elf, &segment);
        has_notes |= segment.p_type == PT_NOTE;
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_R))
            *APPEND(space->regions) = (struct region){
                segment.p_vaddr, segment.p_vaddr + segment.p_memsz,
                .is_writable = segment.p_flags & PF_W, .is_executable = segment.p_flags & PF_X};
    }
    elf_end(elf);
    join_regions(space, notes.in_main_stack);
    if (!is_native)
        return fail(failure, "%s: it is from another kind of processor; scan it on one of those",
                    target->name);
    return space->threads.count ||
           fail(failure, "%s: the core dump is damaged: it lists no thread", target->name);
}

static uint64_t find_stored(struct target *target, uint64_t *start, uint64_t limit) {
    const struct core *core = &((struct core_target *)target)->core;
    const struct core_segment *all = core->segments.items;
    size_t ended = COUNT_WHILE(i, core->segments.count, all[i].address + all[i].size <= *start);
    if (ended == core->segments.count || *start >= limit || all[ended].address >= limit)
        return 0;
    const struct core_segment *segment = &all[ended];
    *start = MAX(*start, segment->address);
    return MIN(limit, segment->address + segment->size) - *start;
}

static bool check_status(const struct core_target *self, enum ledger_status status,
                         const struct ledger_header *header, struct failure *failure) {
    if (status != LEDGER_OK && self->core.anchor.path[0])
        return fail(failure,
                    "%s: the process kept its ledger in a file, which the core dump leaves out; "
                    "for one that can be scanned, add 8 to /proc/PID/coredump_filter",
                    self->target.name);
    return status == LEDGER_OK || fail_ledger_status(failure, self->target.name, status, header);
}

static bool header(struct target *target, struct ledger_header *header, struct failure *failure) {
    const struct core_target *self = (struct core_target *)target;
    return check_status(self, ledger_read_header(&self->ledger, header), header, failure);
}

static bool snapshot(struct target *target, struct snapshot *snapshot, struct failure *failure) {
    const struct core_target *self = (struct core_target *)target;
    return check_status(self, snapshot_read_with_pins(&self->ledger, target->memory, snapshot),
                        &snapshot->header, failure);
}

static struct profile *profile(struct target *target, const struct snapshot *snapshot,
                               struct failure *failure) {
    (void)target, (void)failure;
    return snapshot_profile(snapshot, &(struct profile_request){.reason = "core"});
}

static void close_core(struct target *target) {
    core_end(&((struct core_target *)target)->core);
    free(target);
}

// This bounds the work by the size of the file, and lets a scan take memory for whole words.
static bool check_segments(const struct core *core, struct failure *failure) {
    uint64_t listed_to = 0, total_bytes = 0;
    ARRAY_EACH (segment, core->segments) {
        total_bytes += segment->size;
        if (segment->address < listed_to || segment->address + segment->size < segment->address ||
            (segment->address | segment->size) % 8 || total_bytes > core->file_bytes)
            return fail(failure, "%s: the core dump is damaged: its segments overlap", core->name);
        listed_to = segment->address + segment->size;
    }
    return true;
}

struct target *target_open_core(int file, const char *name, struct failure *failure) {
    struct core_target *self = calloc(1, sizeof *self);
    struct core *core = &self->core;
    // What is missing from a core that is cut off may have held anything.
    if (!core_open(core, file, name, failure) ||
        (core_is_cut_off(core) && !core_fail_cut_off(core, failure)) ||
        !check_segments(core, failure)) {
        close_core(&self->target);
        return NULL;
    }
    self->ledger = core_ledger(core);
    self->ledger.keeps_samples_apart = true;
    self->target = (struct target){
        .kind = TARGET_CORE,
        .name = name,
        .memory = {core_read_memory, core},
        .ledger_address = core->anchor.ledger_address,
        .survey = survey,
        .find_stored = find_stored,
        .header = header,
        .snapshot = snapshot,
        .profile = profile,
        .close = close_core,
    };
    return &self->target;
}
