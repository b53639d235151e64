#include "tools/attach/entries.h"

#include "dump/profile/string_table.h"
#include "tools/base/memory.h"
#include "tools/proc/rights.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static const char *const GLIBC_NAMES[GLIBC_SYMBOL_COUNT] = {
    "dlopen",
    "dlsym",
    "dlerror",
    "pthread_mutex_trylock",
    "pthread_mutex_unlock",
    "__errno_location",
    "errno",
    "__libc_dlerror_result",
    "_rtld_global",
};

enum {
    ENTRY_COUNT = COUNT_OF(ALLOCATOR_ENTRIES),
    NAME_OF_LIBC = ENTRY_COUNT + GLIBC_SYMBOL_COUNT,
    NAME_OF_SANITIZER,
    NAME_COUNT
};

// What one file defines: the entries by their number, and then the other names.
struct definitions {
    GElf_Sym symbols[NAME_COUNT];
};

static void list_names(struct string_table *names) {
    for (size_t i = 0; i < ENTRY_COUNT; i++)
        string_table_add(names, ALLOCATOR_ENTRIES[i].name);
    for (size_t i = 0; i < GLIBC_SYMBOL_COUNT; i++)
        string_table_add(names, GLIBC_NAMES[i]);
    string_table_add(names, "gnu_get_libc_release");
    string_table_add(names, "__sanitizer_get_allocated_size");
}

static void read_table(const struct code_file *file, GElf_Word type,
                       const struct string_table *names, struct definitions *found) {
    struct symbol_walk walk = {file->object.elf, .table = object_file_section(&file->object, type)};
    while (symbol_walk_next(&walk)) {
        if (walk.entry.st_shndx == SHN_UNDEF)
            continue;
        uint32_t number = string_table_find(names, symbol_walk_name(&walk)) - 1;
        if (number < NAME_COUNT &&
            (number >= ENTRY_COUNT || GELF_ST_TYPE(walk.entry.st_info) == STT_FUNC))
            found->symbols[number] = walk.entry;
    }
}

static bool is_defined(const struct definitions *found, size_t number) {
    return found->symbols[number].st_shndx != SHN_UNDEF;
}

static const char *prefix_of(const char *name) {
    static const char *const PREFIXES[] = {"je_", "_rjem_", "tc_", "mi_"};
    for (size_t i = 0; i < COUNT_OF(PREFIXES); i++)
        if (strncmp(name, PREFIXES[i], strlen(PREFIXES[i])) == 0)
            return PREFIXES[i];
    return "";
}

// A lone strdup or operator new gets its memory from another file's malloc.
static bool has_allocator(const struct definitions *found, const char *prefix) {
    bool allocates = false, frees = false;
    for (size_t i = 0; i < ENTRY_COUNT; i++) {
        const struct allocator_entry *entry = &ALLOCATOR_ENTRIES[i];
        if (!is_defined(found, i) || strcmp(prefix_of(entry->name), prefix) != 0)
            continue;
        allocates |= strstr(entry->name, "malloc") != NULL;
        frees |= entry->shape == SHAPE_FREE && strncmp(entry->name, "_Z", 2) != 0;
    }
    return allocates && frees;
}

// glibc's, jemalloc's and tcmalloc's. Any other may be a wrapper.
static bool has_plain_malloc(const struct definitions *found) {
    for (size_t i = 0; i < ENTRY_COUNT; i++)
        if (is_defined(found, i) && (strstr(ALLOCATOR_ENTRIES[i].name, "mallocx") ||
                                     strcmp(ALLOCATOR_ENTRIES[i].name, "tc_malloc") == 0))
            return true;
    return is_defined(found, NAME_OF_LIBC);
}

static bool add_entry(struct survey *survey, const struct code_mapping *mapping,
                      const struct definitions *found, size_t number, struct failure *failure) {
    const struct allocator_entry *known = &ALLOCATOR_ENTRIES[number];
    const GElf_Sym *symbol = &found->symbols[number];
    uint64_t address = mapping->load_bias + symbol->st_value;
    if (address < mapping->start || address >= mapping->limit)
        return true; // the file has another segment of code
    ARRAY_EACH (entry, survey->entries)
        if (entry->code.address == address)
            return true;
    size_t size = symbol->st_size < LONGEST_MOVED ? LONGEST_MOVED : symbol->st_size;
    struct function_code code = {address, code_file_bytes(mapping->file, symbol->st_value, size),
                                 symbol->st_size};
    const char *problem = code.bytes ? why_immovable(&code) : "is cut short";
    if (problem)
        return fail(failure, "%s in %s %s", known->name, mapping->file->path, problem);
    bool is_malloc = strcmp(known->name + strlen(prefix_of(known->name)), "malloc") == 0;
    *APPEND(survey->entries) = (struct found_entry){known->name, known->shape, code, mapping->file,
                                                    is_malloc && has_plain_malloc(found)};
    return true;
}

static bool add_entries(struct survey *survey, const struct code_mapping *mapping,
                        const struct definitions *found, struct failure *failure) {
    for (size_t i = 0; i < ENTRY_COUNT; i++) {
        enum entry_shape shape = ALLOCATOR_ENTRIES[i].shape;
        bool only_forwards =
            mapping == survey->libc && (shape == SHAPE_STRING || shape == SHAPE_RESIZE_PRODUCT);
        if (is_defined(found, i) && !only_forwards &&
            has_allocator(found, prefix_of(ALLOCATOR_ENTRIES[i].name)) &&
            !add_entry(survey, mapping, found, i, failure))
            return false;
    }
    if (mapping != survey->libc && has_allocator(found, ""))
        *APPEND(survey->with_malloc) = mapping->file;
    return true;
}

static void note_glibc_symbols(struct survey *survey, const struct code_mapping *mapping,
                               const struct definitions *found) {
    for (size_t i = 0; i < GLIBC_SYMBOL_COUNT; i++) {
        const GElf_Sym *symbol = &found->symbols[ENTRY_COUNT + i];
        uint64_t start = mapping->load_bias + symbol->st_value;
        if (is_defined(found, ENTRY_COUNT + i) &&
            (i == GLIBC_LOADER_STATE) == (mapping == survey->loader))
            survey->glibc[i] = (struct address_range){start, start + symbol->st_size};
    }
}

static bool survey_file(struct survey *survey, const struct code_mapping *mapping,
                        const struct string_table *names, struct failure *failure) {
    struct definitions found = {0};
    read_table(mapping->file, SHT_SYMTAB, names, &found);
    read_table(mapping->file, SHT_DYNSYM, names, &found);
    if (is_defined(&found, NAME_OF_SANITIZER))
        return fail(failure, "it is built with a sanitizer");
    if (is_defined(&found, NAME_OF_LIBC)) {
        if (survey->libc && survey->libc->load_bias != mapping->load_bias)
            return fail(failure, "it has loaded the C library twice");
        survey->libc = survey->libc ? survey->libc : mapping;
    } else if (is_defined(&found, ENTRY_COUNT + GLIBC_LOADER_STATE)) {
        survey->loader = mapping;
    }
    if (mapping == survey->libc || mapping == survey->loader)
        note_glibc_symbols(survey, mapping, &found);
    return mapping == survey->loader || add_entries(survey, mapping, &found, failure);
}

static uint64_t program_entry(const struct attachee *attachee) {
    Elf64_auxv_t items[64];
    int file = proc_open(&attachee->folder, "auxv", O_RDONLY);
    ssize_t size = read(file, items, sizeof items);
    close(file);
    for (ssize_t i = 0; i < size / (ssize_t)sizeof *items; i++)
        if (items[i].a_type == AT_ENTRY)
            return items[i].a_un.a_val;
    return 0;
}

static int by_shape(const void *left, const void *right) {
    const struct found_entry *a = left, *b = right;
    return (int)a->shape - (int)b->shape;
}

// A file that an upgrade has replaced can be opened only with privileges.
static bool is_out_of_reach(const struct code_mapping *mapping) {
    static const char *const NEEDED[] = {"libc.so", "ld-linux", "malloc"};
    for (size_t i = 0; i < COUNT_OF(NEEDED); i++)
        if (mapping->file && !code_mapping_file(mapping) &&
            strstr(basename(mapping->file->path), NEEDED[i]))
            return true;
    return false;
}

bool survey_process(struct survey *survey, const struct attachee *attachee,
                    struct failure *failure) {
    *survey = (struct survey){.map = {.files = &survey->files, .pid = attachee->pid}};
    if (!code_map_read(&survey->map))
        return fail_because(failure, CAUSE_GONE, "it has exited");
    struct string_table names = {0};
    list_names(&names);
    ARRAY_EACH (mapping, survey->map.mappings) {
        code_map_find(&survey->map, mapping->start);
        if (is_out_of_reach(mapping))
            return fail(failure, "%s cannot be read, perhaps since it was replaced; %s",
                        mapping->file->path, remedy_for_memory());
        if (code_mapping_file(mapping) && gelf_getclass(mapping->file->object.elf) == ELFCLASS64 &&
            !survey_file(survey, mapping, &names, failure))
            return false;
    }
    string_table_end(&names);
    survey->program = code_map_find(&survey->map, program_entry(attachee));
    SORT(survey->entries, by_shape);
    for (size_t i = 0; i < GLIBC_SYMBOL_COUNT; i++)
        if (!survey->glibc[i].start)
            return fail(failure, "it is not a 64-bit program that has loaded glibc 2.35 or later");
    return true;
}
