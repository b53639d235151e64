#include "sampler/unwind/modules.h"

#include "dump/base/build_id.h"
#include "dump/base/count_of.h"
#include "sampler/ledger/chains.h"
#include "sampler/os/pages.h"

#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

struct module {
    const void *link_map; // NULL once unloaded
    const struct ledger_module *record;
    uint32_t next_loaded, next_in_bucket; // module numbers; 0 ends a list
    uint32_t hash;                        // of the record
    struct module_rules rules;
};

// A program may load and unload any number of plugins, so no search goes through them all.
static uint32_t first_loaded;
static uint32_t buckets[1024];

static link_map_watcher *watch_link_map;
static struct module *modules; // by number less one
static size_t module_count, modules_bytes;
static struct ledger_appender appender;
static char program_path[PATH_MAX];

// Reads a link of /proc. The kernel marks the name of a file that has been deleted or replaced.
static bool read_file_link(const char *link, char path[PATH_MAX], bool *is_deleted) {
    static const char DELETED[] = " (deleted)";
    long length = syscall(SYS_readlinkat, AT_FDCWD, link, path, PATH_MAX - 1);
    if (length <= 0)
        return false;
    path[length] = '\0';
    long mark = length - (long)strlen(DELETED);
    *is_deleted = mark > 0 && strcmp(path + mark, DELETED) == 0;
    if (*is_deleted)
        path[mark] = '\0';
    return true;
}

static void make_absolute(const char *name, char path[PATH_MAX]) {
    size_t at = 0;
    if (name[0] != '/' && syscall(SYS_getcwd, path, PATH_MAX - 1) > 0) {
        at = strlen(path);
        path[at++] = '/';
    }
    size_t length = strnlen(name, PATH_MAX - 1 - at);
    memcpy(path + at, name, length);
    path[at + length] = '\0';
}

void modules_watch_with(link_map_watcher *watch) {
    watch_link_map = watch;
}

void modules_init(void) {
    // AT_BASE is 0 after `ld.so PROGRAM`, and /proc/self/exe is then the loader, not the program.
    bool is_deleted;
    if (!getauxval(AT_BASE) || !read_file_link("/proc/self/exe", program_path, &is_deleted))
        make_absolute(getauxval(AT_EXECFN) ? (const char *)getauxval(AT_EXECFN) : "", program_path);
}

const char *modules_program_name(void) {
    const char *path = (const char *)getauxval(AT_EXECFN);
    // A program that restarts itself does so by such a path, whose last part says nothing.
    if (!path || strncmp(path, "/proc/", 6) == 0 || strncmp(path, "/dev/fd/", 8) == 0)
        path = program_path;
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static bool is_program(const struct link_map *map) {
    return map == _r_debug.r_map;
}

static bool describe_code(struct segments segments, uintptr_t address,
                          struct ledger_module *module) {
    uintptr_t page_mask = getauxval(AT_PAGESZ) - 1;
    for (size_t i = 0; i < segments.count; i++) {
        const ElfW(Phdr) *segment = &segments.items[i];
        uintptr_t start = module->load_bias + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
            address - start < segment->p_memsz) {
            module->start = start & ~page_mask;
            module->limit = (start + segment->p_memsz + page_mask) & ~page_mask;
            module->file_offset = segment->p_offset & ~page_mask;
            return true;
        }
    }
    return false;
}

static void describe_build_id(struct segments segments, struct ledger_module *module) {
    for (size_t i = 0; i < segments.count && !module->build_id_bytes; i++) {
        const ElfW(Phdr) *segment = &segments.items[i];
        uintptr_t notes = module->load_bias + segment->p_vaddr;
        if (segment->p_type == PT_NOTE && pages_readable(notes, segment->p_filesz))
            module->build_id_bytes = (uint16_t)build_id_in_notes(
                (const void *)notes, segment->p_filesz, segment->p_align, module->build_id);
    }
}

static char *put_hex(char *at, uint64_t number) {
    for (int shift = (63 - __builtin_clzll(number | 1)) & ~3; shift >= 0; shift -= 4)
        *at++ = "0123456789abcdef"[number >> shift & 15];
    return at;
}

// /proc gives a file's true path, but a sandbox may kill us for the system call. So the loader's
// name is used, unless it is relative, or the file has no build id by which a reader could check
// it.
static void describe_file(const struct link_map *map, struct ledger_module *module) {
    const char *name = module->is_program ? program_path : map->l_name;
    if (!strchr(name, '/')) { // the vDSO
        memcpy(module->path, name, strnlen(name, PATH_MAX - 1) + 1);
        return;
    }
    bool is_deleted = false, is_named = false;
    if (name[0] != '/' || !module->build_id_bytes) {
        char link[64] = "/proc/self/map_files/";
        char *end = put_hex(link + strlen(link), module->start);
        *end++ = '-';
        put_hex(end, module->limit);
        is_named = read_file_link(link, module->path, &is_deleted);
    }
    if (!is_named)
        make_absolute(name, module->path);
    struct stat file;
    if (!module->build_id_bytes && !is_deleted &&
        syscall(SYS_newfstatat, AT_FDCWD, module->path, &file, 0) == 0) {
        module->inode = file.st_ino;
        module->modified_ns = timespec_ns(file.st_mtim);
    }
}

static const struct ledger_module *describe(const struct dl_find_object *object,
                                            uintptr_t address) {
    static _Alignas(8) char draft[sizeof(struct ledger_module) + PATH_MAX];
    struct ledger_module *module = (struct ledger_module *)draft;
    memset(module, 0, sizeof *module);
    module->load_bias = object->dlfo_link_map->l_addr;
    module->is_program = is_program(object->dlfo_link_map);
    struct segments segments = segments_of(object);
    if (!describe_code(segments, address, module))
        return NULL;
    describe_build_id(segments, module);
    describe_file(object->dlfo_link_map, module);
    module->size_bytes = (uint32_t)(sizeof *module + strlen(module->path) + 1);
    memset(draft + module->size_bytes, 0, ledger_round_up(module->size_bytes) - module->size_bytes);
    return module;
}

static bool make_room(void) {
    return module_count < modules_bytes / sizeof *modules ||
           ledger_grow_index(&modules, &modules_bytes);
}

static struct module *module_of(uint32_t number) {
    return &modules[number - 1];
}

static uint32_t find_or_add(const struct ledger_module *wanted) {
    uint32_t hash = chains_hash(wanted, wanted->size_bytes, 0);
    uint32_t *bucket = &buckets[hash % COUNT_OF(buckets)];
    for (uint32_t number = *bucket; number; number = module_of(number)->next_in_bucket) {
        const struct module *module = module_of(number);
        if (module->hash == hash && module->record->size_bytes == wanted->size_bytes &&
            memcmp(module->record, wanted, wanted->size_bytes) == 0)
            return number;
    }
    struct ledger_module *record =
        make_room() ? ledger_reserve(&appender, LEDGER_MODULES, wanted->size_bytes, LEDGER_ORDINARY)
                    : NULL;
    if (!record)
        return 0;
    memcpy(record, wanted, wanted->size_bytes);
    ledger_publish(&appender, wanted->size_bytes);
    modules[module_count] =
        (struct module){.record = record, .next_in_bucket = *bucket, .hash = hash};
    return *bucket = (uint32_t)++module_count;
}

uint32_t modules_number(const struct dl_find_object *object, uintptr_t address, bool *is_full) {
    bool is_watched = false;
    for (uint32_t number = first_loaded; number; number = module_of(number)->next_loaded) {
        const struct module *module = module_of(number);
        if (module->link_map != object->dlfo_link_map)
            continue;
        if (address >= module->record->start && address < module->record->limit)
            return number;
        is_watched = true;
    }
    const struct ledger_module *wanted = describe(object, address);
    if (!wanted)
        return 0;
    uint32_t number = find_or_add(wanted);
    if (!number || !(is_watched || watch_link_map(object->dlfo_link_map))) {
        *is_full = true;
        return 0;
    }
    struct module *module = module_of(number);
    if (!module->link_map) { // it is still listed if its unload went to another allocator's free
        module->next_loaded = first_loaded;
        first_loaded = number;
    }
    module->link_map = object->dlfo_link_map;
    return number;
}

uint32_t modules_forget(const void *link_map) {
    for (uint32_t *link = &first_loaded; *link; link = &module_of(*link)->next_loaded) {
        uint32_t number = *link;
        if (module_of(number)->link_map == link_map) {
            *link = module_of(number)->next_loaded;
            module_of(number)->link_map = NULL;
            return number;
        }
    }
    return 0;
}

struct module_rules *modules_rules(uint32_t number) {
    return &module_of(number)->rules;
}
