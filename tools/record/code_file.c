#include "tools/record/code_file.h"

#include "dump/base/bisect.h"
#include "tools/base/memory.h"
#include "tools/proc/symbols/lookup.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>

Elf_Scn *code_file_symbol_table(const struct code_file *file) {
    Elf_Scn *full = object_file_section(&file->object, SHT_SYMTAB);
    return full ? full : object_file_section(&file->object, SHT_DYNSYM);
}

static bool defines(const struct code_file *file, const char *name) {
    struct symbol_walk walk = {.elf = file->object.elf, .table = code_file_symbol_table(file)};
    while (symbol_walk_next(&walk))
        if (walk.entry.st_shndx != SHN_UNDEF && strcmp(symbol_walk_name(&walk), name) == 0)
            return true;
    return false;
}

static bool read_tables(struct code_file *file) {
    if (gelf_getclass(file->object.elf) == ELFCLASS64)
        file->rules = dwarf_getcfi_elf(file->object.elf);
    file->defines_locks = defines(file, "pthread_mutex_lock");
    return file->object.elf;
}

bool code_file_open(struct code_file *file, const char *path) {
    struct stat status;
    // overlayfs may put the number of a layer in the upper bits.
    return stat(path, &status) == 0 && (uint32_t)status.st_ino == (uint32_t)file->inode &&
           object_file_open(&file->object, path) && read_tables(file);
}

// Every process gets the same vDSO from the kernel, so our own serves.
bool code_file_open_vdso(struct code_file *file) {
    const Elf64_Ehdr *own = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    size_t size = own ? own->e_shoff + own->e_shnum * own->e_shentsize : 0;
    if (!size)
        return false;
    file->image = malloc(size);
    elf_version(EV_CURRENT);
    file->object.elf = elf_memory(memcpy(file->image, own, size), size);
    return read_tables(file);
}

void code_file_free(struct code_file *file) {
    ARRAY_EACH (point, file->points)
        free(point->rule);
    free(file->points.items);
    key_table_end(&file->addresses);
    dwarf_cfi_end(file->rules);
    object_file_close(&file->object);
    free(file->image);
    free(file->path);
    free(file);
}

static struct code_point *find_point(struct code_file *file, uint64_t address) {
    size_t known_count = file->points.count;
    struct code_point *point = KEYED_ITEM(file->addresses, file->points, address);
    if (file->points.count > known_count &&
        dwarf_cfi_addrframe(file->rules, address, &point->rule) != 0)
        point->rule = NULL;
    return point;
}

Dwarf_Frame *code_file_rule(struct code_file *file, uint64_t address) {
    const struct code_point *point = find_point(file, address);
    return point->rule;
}

const char *code_file_symbol(struct code_file *file, uint64_t address) {
    struct code_point *point = find_point(file, address);
    if (!point->has_sought_symbol) {
        struct lookup lookup = {.address = address};
        lookup_symbols((struct lookups){&lookup, 1}, &file->object, code_file_symbol_table(file));
        point->symbol = lookup.symbol;
        point->has_sought_symbol = true;
    }
    return point->symbol;
}

const uint8_t *code_file_bytes(const struct code_file *file, uint64_t address, uint64_t size) {
    size_t file_size = 0;
    const uint8_t *bytes = (const uint8_t *)elf_rawfile(file->object.elf, &file_size);
    GElf_Phdr segment;
    for (int i = 0; bytes && gelf_getphdr(file->object.elf, i, &segment); i++) {
        uint64_t inside = address - segment.p_vaddr;
        if (segment.p_type == PT_LOAD && segment.p_offset <= file_size &&
            segment.p_filesz <= file_size - segment.p_offset && inside <= segment.p_filesz &&
            size <= segment.p_filesz - inside)
            return bytes + segment.p_offset + inside;
    }
    return NULL;
}

// .eh_frame_hdr, as every linker writes it: a table of where functions start, in order. libdw
// searches it too, but tells only the range of one rule and not that of its function.
struct function_table {
    uint8_t version, encodings[3];
    int32_t frames;
    uint32_t count;
};

struct function_entry {
    int32_t start, description; // both from the start of the table's header
};

static uint64_t function_start(uint64_t table, const uint8_t *entries, uint32_t index) {
    struct function_entry entry;
    memcpy(&entry, entries + index * sizeof entry, sizeof entry);
    return table + entry.start;
}

static const uint8_t *find_function_table(const struct code_file *file, uint64_t *address,
                                          uint32_t *count) {
    static const uint8_t USUAL[] = {DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                    DW_EH_PE_datarel | DW_EH_PE_sdata4};
    GElf_Phdr segment;
    struct function_table table;
    for (int i = 0; gelf_getphdr(file->object.elf, i, &segment); i++) {
        const uint8_t *bytes = segment.p_type == PT_GNU_EH_FRAME
                                   ? code_file_bytes(file, segment.p_vaddr, sizeof table)
                                   : NULL;
        if (!bytes)
            continue;
        memcpy(&table, bytes, sizeof table);
        if (memcmp(table.encodings, USUAL, sizeof USUAL) != 0)
            return NULL;
        *address = segment.p_vaddr;
        *count = table.count;
        return code_file_bytes(file, segment.p_vaddr + sizeof table,
                               table.count * sizeof(struct function_entry));
    }
    return NULL;
}

bool code_file_function(struct code_file *file, uint64_t address, struct address_range *function) {
    uint64_t table;
    uint32_t count;
    const uint8_t *entries = find_function_table(file, &table, &count);
    if (!entries || !code_file_rule(file, address))
        return false;
    uint32_t begun = COUNT_WHILE(i, count, function_start(table, entries, i) <= address);
    if (begun == 0)
        return false;
    function->start = function_start(table, entries, begun - 1);
    function->limit = begun < count ? function_start(table, entries, begun) : address + 1;
    return true;
}
