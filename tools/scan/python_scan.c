#include "tools/scan/python_scan.h"

#include "tools/analysis/names/python_frames.h"
#include "tools/base/human.h"
#include "tools/base/memory.h"
#include "tools/base/progress.h"

#include <string.h>
#include <sys/param.h>

struct reading {
    struct sweep sweep;
    const struct module *interpreter; // NULL if it is linked into a program of another name
    ARRAY(struct block_run) runs;
    ARRAY(struct outer_span) spans;
    ARRAY(size_t) roots; // for each of those, its index in the sweep's
    uint64_t read_bytes;
};

bool has_python(const struct ledger_header *header) {
    return header->python.minor_version || header->flags & LEDGER_UNKNOWN_PYTHON;
}

// The names of the built-in types are in pages that a core dump leaves out, and that a forked
// worker may not have touched. Reading those from the process would add them to its RSS.
static void read_from_file(const struct module *module, uint64_t address, char *piece) {
    size_t file_bytes = 0;
    const char *bytes = elf_rawfile(module->files.binary.elf, &file_bytes);
    GElf_Phdr segment;
    for (int index = 0; bytes && gelf_getphdr(module->files.binary.elf, index, &segment); index++) {
        uint64_t loaded = module->load_bias + segment.p_vaddr, start = MAX(address, loaded);
        uint64_t limit = MIN(address + PYTHON_PIECE_BYTES, loaded + segment.p_filesz);
        if (segment.p_type == PT_LOAD && start < limit && segment.p_offset <= file_bytes &&
            segment.p_filesz <= file_bytes - segment.p_offset)
            memcpy(piece + (start - address), bytes + segment.p_offset + (start - loaded),
                   limit - start);
    }
}

static void read_piece(void *context, uint64_t address, void *piece) {
    enum { PAGE_BYTES = 4096 };
    struct reading *reading = context;
    struct scanned_heap *scanned = reading->sweep.scanned;
    struct target *target = scanned->target;
    uint64_t start = address, limit = address + PYTHON_PIECE_BYTES;
    progress_show("pass %u: following Python's objects; read %s", reading->sweep.number,
                  human_bytes((double)(reading->read_bytes += PYTHON_PIECE_BYTES)).text);
    if (target->find_stored(target, &start, limit) == PYTHON_PIECE_BYTES &&
        memory_read(&target->memory, address, piece, PYTHON_PIECE_BYTES))
        return;
    memset(piece, 0, PYTHON_PIECE_BYTES);
    const struct module *last = NULL;
    for (uint64_t page = address; page < limit; page += PAGE_BYTES) {
        const struct module *module = modules_find(&scanned->modules, page);
        if (module && module != last)
            read_from_file(last = module, address, piece);
    }
    start = address;
    for (uint64_t size; (size = target->find_stored(target, &start, limit)); start += size)
        memory_read(&target->memory, start, (char *)piece + (start - address), size);
}

static char *name_word(void *context, size_t span, uint64_t address) {
    struct reading *reading = context;
    if (reading->spans.items[span].is_interpreters)
        return strdup("the Python interpreter");
    return name_root(&reading->sweep.roots.items[reading->roots.items[span]], address,
                     &reading->sweep.space, &reading->sweep.scanned->modules);
}

static bool is_own_file(const char *path) {
    return python_origin_of(path) == PYTHON_OWN;
}

// The order in which roots claim what no Python variable holds.
enum trust { INTERPRETERS, VARIABLES, THREADS, MAPPINGS, RUNTIMES, STALE, TRUST_COUNT };

static enum trust trust_in(const struct reading *reading, const struct root_span *root) {
    const struct module *module = modules_find(&reading->sweep.scanned->modules, root->start);
    switch (root->kind) {
    case ROOT_GLOBAL:
        return module == reading->interpreter ? INTERPRETERS
               : module->is_runtime           ? RUNTIMES
                                              : VARIABLES;
    case ROOT_THREAD_LOCAL:
    case ROOT_STACK:
    case ROOT_REGISTERS:
        return THREADS;
    case ROOT_DEAD_STACK:
        return STALE;
    default:
        return MAPPINGS;
    }
}

// Only what is stored is listed, since a program may reserve terabytes.
static void add_spans(struct reading *reading, size_t index, enum trust trust) {
    const struct root_span *root = &reading->sweep.roots.items[index];
    struct target *target = reading->sweep.scanned->target;
    struct outer_span span = {.start = root->start / 8 * 8,
                              .words = root->words,
                              .is_stale = trust == STALE,
                              // A mapping may have merged with the stack below it.
                              .is_anonymous = !root->words && root->kind != ROOT_GLOBAL,
                              .is_interpreters = trust == INTERPRETERS,
                              .is_foreign = trust == VARIABLES};
    for (uint64_t limit = root->limit / 8 * 8, size; span.start < limit; span.start = span.limit) {
        if (!(size = span.words ? limit : target->find_stored(target, &span.start, limit)))
            break;
        span.limit = span.start + size;
        *APPEND(reading->spans) = span;
        *APPEND(reading->roots) = index;
    }
}

static struct python_process describe(struct reading *reading, const struct ledger_header *header) {
    const struct sweep *sweep = &reading->sweep;
    const struct module *module = modules_find(&sweep->scanned->modules, header->python.runtime);
    reading->interpreter = module && is_python_interpreter(module->file_name, "") ? module : NULL;
    ARRAY_EACH (extent, sweep->map.extents)
        *APPEND(reading->runs) = (struct block_run){extent->first_object, extent->object_bytes,
                                                    extent->object_count, extent->first_id};
    for (enum trust trust = 0; trust < TRUST_COUNT; trust++)
        for (size_t i = 0; i < sweep->roots.count; i++)
            if (trust_in(reading, &sweep->roots.items[i]) == trust)
                add_spans(reading, i, trust);
    return (struct python_process){
        .interpreter = header->python,
        .runs = reading->runs.items,
        .run_count = reading->runs.count,
        .used = sweep->map.used.items,
        .spans = reading->spans.items,
        .span_count = reading->spans.count,
        .allowed_bytes = sweep->scanned->allowed_bytes,
        .read_piece = read_piece,
        .name_word = name_word,
        .context = reading,
        .is_own_file = is_own_file,
    };
}

static bool is_better(const struct python_finding *later, const struct python_finding *earlier) {
    return later->fate == earlier->fate ? later->is_last_resort < earlier->is_last_resort
                                        : later->fate < earlier->fate;
}

static void search(struct python_scan *python, struct reading *reading,
                   const struct snapshot *snapshot) {
    size_t count = snapshot->samples.count;
    struct python_process process = describe(reading, &snapshot->header);
    uint64_t *addresses = calloc(count + 1, sizeof *addresses);
    struct python_finding *findings = calloc(count + 1, sizeof *findings);
    for (size_t i = 0; i < count; i++)
        addresses[i] = snapshot->samples.items[i].address;
    python->latest = python_find_holders(&process, addresses, count, findings, &python->texts);
    free(addresses);
    if (python->latest.status != PYTHON_SEARCHED) {
        free(findings);
        return;
    }
    if (!python->findings)
        python->has_moved = calloc(count + 1, sizeof *python->has_moved);
    for (size_t i = 0; python->findings && i < count; i++) {
        if (!is_better(&findings[i], &python->findings[i])) {
            findings[i] = python->findings[i];
        } else if (python->findings[i].fate >= PYTHON_UNCLEAR && !python->has_moved[i]) {
            python->has_moved[i] = true;
            python->moved_count++;
        }
    }
    free(python->findings);
    python->findings = findings;
}

bool python_scan_search(struct python_scan *python, struct scanned_heap *scanned,
                        const struct snapshot *snapshot, unsigned pass_number,
                        struct failure *failure) {
    struct reading reading = {0};
    python->search_count++;
    bool is_listed = sweep_start(&reading.sweep, scanned, pass_number, failure);
    if (is_listed)
        search(python, &reading, snapshot);
    sweep_end(&reading.sweep);
    free(reading.runs.items);
    free(reading.spans.items);
    free(reading.roots.items);
    return is_listed;
}

char *python_scan_warning(const struct python_scan *python) {
    static const char *const REASONS[] = {
        [PYTHON_UNKNOWN_LAYOUT] = "the layout of this Python's objects is not known (3.10 to 3.15 "
                                  "with the GIL are)",
        [PYTHON_NO_MODULES] = "no module of Python's was found: it is starting or ending, or runs "
                              "with debug hooks or an allocator that is not the usual one",
        [PYTHON_DAMAGED] = "Python's objects are damaged, or not laid out as its version says",
    };
    if (!python->search_count || python->findings)
        return NULL;
    if (python->latest.status == PYTHON_TOO_LARGE)
        return format_text("holders have no Python names, because following Python's objects needs "
                           "%s of memory; raise --scan-memory, or scan a core dump elsewhere",
                           human_bytes((double)python->latest.needed_bytes).text);
    return format_text("holders have no Python names, because %s", REASONS[python->latest.status]);
}

void python_scan_end(struct python_scan *python) {
    free(python->findings);
    free(python->has_moved);
    string_table_end(&python->texts);
}
