#include "tools/scan/modules.h"

#include "dump/base/bisect.h"
#include "tools/analysis/names/demangle.h"
#include "tools/base/memory.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#define DELETED " (deleted)"
#define VTABLE_PREFIX "_ZTV"

static bool matches(const char *pattern, const char *text) {
    return fnmatch(pattern, text, 0) == 0;
}

bool is_runtime_file(const char *name) {
    return matches("libc.so*", name) || matches("ld-linux*", name) ||
           matches("libheaptally*", name);
}

static int by_start(const void *left, const void *right) {
    const struct data_symbol *a = left, *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return strcmp(a->name, b->name); // of two aliases the last wins: `environ`, not `__environ`
}

static void add_symbols(struct module *module, const struct object_file *file, Elf_Scn *table) {
    for (struct symbol_walk walk = {.elf = file->elf, .table = table}; symbol_walk_next(&walk);) {
        GElf_Sym entry = walk.entry;
        int type = GELF_ST_TYPE(entry.st_info);
        if ((type != STT_OBJECT && type != STT_TLS) || entry.st_shndx == SHN_UNDEF ||
            !entry.st_size)
            continue;
        const char *name = symbol_walk_name(&walk);
        if (!name[0])
            continue;
        data_symbols *list = type == STT_TLS ? &module->thread_locals : &module->globals;
        *APPEND(*list) = (struct data_symbol){entry.st_value, entry.st_size, name};
        module->has_cxx |= strncmp(name, VTABLE_PREFIX, strlen(VTABLE_PREFIX)) == 0;
    }
}

static void read_symbols(struct module *module) {
    const struct object_file *debug = &module->files.debug, *binary = &module->files.binary;
    Elf_Scn *table = debug->elf ? object_file_section(debug, SHT_SYMTAB) : NULL;
    if (table)
        add_symbols(module, debug, table);
    else if (binary->elf && ((table = object_file_section(binary, SHT_SYMTAB)) ||
                             (table = object_file_section(binary, SHT_DYNSYM))))
        add_symbols(module, binary, table);
    SORT(module->globals, by_start);
    SORT(module->thread_locals, by_start);
}

// False if the file has no writable data.
static bool place_module(struct module *module, Elf *elf, uint64_t load_address) {
    uint64_t first = UINT64_MAX, data_start = UINT64_MAX, limit = 0;
    GElf_Phdr segment;
    for (int index = 0; gelf_getphdr(elf, index, &segment); index++) {
        if (segment.p_type == PT_TLS)
            module->thread_local_bytes = roundup(segment.p_memsz, MAX(segment.p_align, 1));
        if (segment.p_type != PT_LOAD)
            continue;
        if (first == UINT64_MAX)
            first = segment.p_vaddr - segment.p_offset;
        if (segment.p_flags & PF_W)
            data_start = MIN(data_start, segment.p_vaddr);
        limit = MAX(limit, segment.p_vaddr + segment.p_memsz);
    }
    module->start = load_address;
    module->load_bias = load_address - first;
    module->data_start = (module->load_bias + data_start) / 8 * 8;
    module->limit = roundup(module->load_bias + limit, 8);
    return data_start < limit && module->start <= module->data_start &&
           module->data_start < module->limit;
}

// The ledger has the build id of each module that has been in a stack.
static const struct snapshot_module *find_recorded(const struct snapshot *snapshot,
                                                   const struct region *first,
                                                   const struct region *last) {
    ARRAY_EACH (recorded, snapshot->modules)
        if (recorded->start >= first->start && recorded->start < last->limit &&
            (recorded->is_program || recorded->load_bias == first->start))
            return recorded;
    return NULL;
}

// For the others, the start of the file has the build id, or at least the program headers.
static bool starts_as_loaded(struct target *target, const struct object_file *file,
                             uint64_t address) {
    char loaded[1024];
    size_t file_bytes = 0;
    const char *bytes = file->elf ? elf_rawfile(file->elf, &file_bytes) : NULL;
    if (file_bytes < sizeof loaded)
        return false;
    if (target->find_stored(target, &(uint64_t){address}, address + sizeof loaded) < sizeof loaded)
        return target->folder != NULL; // a running process's maps tell of a replaced file
    return memory_read(&target->memory, address, loaded, sizeof loaded) &&
           memcmp(loaded, bytes, sizeof loaded) == 0;
}

static struct module_files open_files(struct modules *modules, struct target *target,
                                      const struct region *first,
                                      const struct snapshot_module *recorded) {
    const char *build_id = recorded ? recorded->build_id : "";
    bool is_own_link =
        target->folder && recorded && recorded->is_program && matches("*" DELETED, first->path);
    char *path = is_own_link      ? format_text("%s/exe", target->folder)
                 : target->folder ? format_text("%s/root%s", target->folder, first->path)
                                  : format_text("%s", first->path);
    struct module_files files = {0};
    if (modules->names_nothing)
        object_file_open(&files.binary, path);
    else
        files = finder_open_module(&modules->finder, path, build_id);
    free(path);
    bool is_verified = build_id[0] && !modules->names_nothing;
    if (!is_verified && !starts_as_loaded(target, &files.binary, first->start))
        module_files_close(&files);
    return files;
}

// A stripped copy has the same build id.
static bool is_same_file(const struct object_file *a, const struct object_file *b) {
    return strcmp(a->build_id, b->build_id) == 0 && !a->elf == !b->elf &&
           (!a->elf ||
            (object_file_has_dwarf(a) == object_file_has_dwarf(b) &&
             !object_file_section(a, SHT_SYMTAB) == !object_file_section(b, SHT_SYMTAB)));
}

static bool take_over_names(struct module *module, struct modules *earlier) {
    if (!earlier || !module->files.binary.build_id[0])
        return false;
    ARRAY_EACH (old, earlier->list) {
        if (!is_same_file(&old->files.binary, &module->files.binary) ||
            !is_same_file(&old->files.debug, &module->files.debug))
            continue;
        module_files_close(&module->files);
        module->files = old->files;
        module->globals = old->globals;
        module->thread_locals = old->thread_locals;
        module->fields = old->fields;
        module->has_cxx = old->has_cxx;
        *old = (struct module){.file_name = old->file_name};
        return true;
    }
    return false;
}

static void add_module(struct modules *modules, struct target *target, const struct region *first,
                       const struct snapshot_module *recorded) {
    struct module module = {.files = open_files(modules, target, first, recorded),
                            .is_program = recorded && recorded->is_program};
    Elf *elf = module.files.binary.elf;
    uint64_t taken_to =
        modules->list.count ? modules->list.items[modules->list.count - 1].limit : 0;
    if (!elf || first->start < taken_to || !place_module(&module, elf, first->start)) {
        module_files_close(&module.files);
        return;
    }
    const char *name = basename(first->path);
    size_t length = strlen(name) - (matches("*" DELETED, name) ? strlen(DELETED) : 0);
    module.file_name = strndup(name, length);
    module.is_runtime = is_runtime_file(name);
    if (!modules->names_nothing && !take_over_names(&module, modules->earlier))
        read_symbols(&module);
    modules->has_cxx |= module.has_cxx;
    *APPEND(modules->list) = module;
}

void modules_open(struct modules *modules, struct target *target, const struct address_space *space,
                  const struct snapshot *snapshot) {
    enum { MOST_MODULES = 4096 }; // more than any program loads; a forged core could list millions
    const struct region *end = space->regions.items + space->regions.count;
    size_t tried_count = 0;
    for (const struct region *first = space->regions.items, *last; first < end; first = last + 1) {
        bool has_data = false;
        for (last = first; first->path && last + 1 < end && last[1].path &&
                           strcmp(last[1].path, first->path) == 0;)
            has_data |= (++last)->is_writable;
        if (has_data && first->file_offset == 0 && tried_count++ < MOST_MODULES)
            add_module(modules, target, first, find_recorded(snapshot, first, last));
    }
}

static struct fields *fields_of(struct modules *modules, struct module *module) {
    if (!module->fields && modules->names_fields && !module->is_runtime)
        module->fields = fields_open(&modules->finder, &module->files);
    return module->fields;
}

void modules_read_ahead(struct modules *modules) {
    ARRAY_EACH (module, modules->list)
        fields_of(modules, module);
}

void modules_end(struct modules *modules) {
    ARRAY_EACH (module, modules->list) {
        fields_close(module->fields);
        module_files_close(&module->files);
        free(module->file_name);
        free(module->globals.items);
        free(module->thread_locals.items);
    }
    free(modules->list.items);
    finder_end(&modules->finder);
}

static int compare_with_module(const void *key, const void *item) {
    uint64_t address = *(const uint64_t *)key;
    const struct module *module = item;
    return address < module->start ? -1 : address >= module->limit;
}

struct module *modules_find(const struct modules *modules, uint64_t address) {
    return modules->list.count ? bsearch(&address, modules->list.items, modules->list.count,
                                         sizeof(struct module), compare_with_module)
                               : NULL;
}

static const struct data_symbol *find_symbol(const data_symbols *symbols, uint64_t address) {
    size_t begun = COUNT_WHILE(i, symbols->count, symbols->items[i].start <= address);
    const struct data_symbol *symbol = begun ? &symbols->items[begun - 1] : NULL;
    return symbol && address - symbol->start < symbol->size_bytes ? symbol : NULL;
}

bool modules_has_symbol(const struct modules *modules, uint64_t address) {
    const struct module *module = modules_find(modules, address);
    return module && find_symbol(&module->globals, address - module->load_bias);
}

// Compilers add suffixes to keep statics apart, as in "cache.0", and tags such as "[abi:cxx11]".
// Linkers add versions.
static char *readable_symbol(const struct data_symbol *symbol) {
    char *name = demangle_name(symbol->name, false);
    for (char *tag, *end; (tag = strstr(name, "[abi:")) && (end = strchr(tag, ']'));)
        memmove(tag, end + 1, strlen(end + 1) + 1);
    if (name[0] != '.' && !strstr(name, "::"))
        name[strcspn(name, ".@")] = '\0';
    return name;
}

char *modules_name_global(struct modules *modules, struct module *module, uint64_t address) {
    uint64_t in_file = address - module->load_bias;
    const struct data_symbol *symbol = find_symbol(&module->globals, in_file);
    if (!symbol)
        return format_text("%s+0x%" PRIx64, module->file_name, in_file);
    char *variable = readable_symbol(symbol);
    char *name = fields_extend_name(fields_of(modules, module), variable, symbol->start,
                                    in_file - symbol->start);
    free(variable);
    return name;
}

char *modules_name_thread_local(const struct modules *modules, uint64_t offset) {
    ARRAY_EACH (module, modules->list) {
        const struct data_symbol *symbol = module->is_program && offset < module->thread_local_bytes
                                               ? find_symbol(&module->thread_locals, offset)
                                               : NULL;
        if (symbol)
            return readable_symbol(symbol);
    }
    return NULL;
}

char *modules_name_class(const struct modules *modules, uint64_t address) {
    static const char DEMANGLED_PREFIX[] = "vtable for ";
    const struct module *module = modules_find(modules, address);
    const struct data_symbol *symbol =
        module ? find_symbol(&module->globals, address - module->load_bias) : NULL;
    if (!symbol || !matches(VTABLE_PREFIX "*", symbol->name))
        return NULL;
    char *whole = demangle_name(symbol->name, false), *name = NULL;
    if (strncmp(whole, DEMANGLED_PREFIX, strlen(DEMANGLED_PREFIX)) == 0 &&
        !matches("vtable for std::*", whole))
        name = strdup(whole + strlen(DEMANGLED_PREFIX));
    free(whole);
    return name;
}
