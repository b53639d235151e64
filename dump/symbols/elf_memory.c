#include "dump/symbols/elf_memory.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

// Far above real libraries. They bound the work on memory that is not what it seems.
enum { MOST_DYNAMIC_ENTRIES = 4096, MOST_SYMBOLS = 1 << 22, BUCKETS_PER_READ = 128 };

enum { SYMBOLS_SECTION, NAMES_SECTION, SECTION_COUNT };

// Addresses in the process, but for the size.
struct dynamic_tables {
    uint64_t symbols, names, names_size, hash, gnu_hash;
};

// Returns the address of the dynamic section, or 0. A library's first byte is its ELF header.
static uint64_t find_dynamic_section(const struct elf_file *file, const char *wanted_build_id,
                                     uint64_t load_bias) {
    Elf64_Ehdr header;
    if (!elf_file_read(file, load_bias, &header, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64)
        return 0;
    char build_id[2 * BUILD_ID_MAX + 1] = "";
    uint64_t dynamic = 0;
    for (size_t i = 0; i < header.e_phnum; i++) {
        Elf64_Phdr segment;
        if (!elf_file_read(file, load_bias + header.e_phoff + i * sizeof segment, &segment,
                           sizeof segment))
            return 0;
        uint64_t start = load_bias + segment.p_vaddr;
        if (segment.p_type == PT_DYNAMIC)
            dynamic = start;
        if (segment.p_type == PT_NOTE && !build_id[0])
            elf_file_read_build_id(file, start, segment.p_filesz, segment.p_align, build_id);
    }
    return strcmp(build_id, wanted_build_id) == 0 ? dynamic : 0;
}

static struct dynamic_tables find_tables(const struct elf_file *file, uint64_t dynamic,
                                         uint64_t load_bias) {
    struct dynamic_tables tables = {0};
    Elf64_Dyn entry;
    for (size_t i = 0; i < MOST_DYNAMIC_ENTRIES; i++) {
        if (!elf_file_read(file, dynamic + i * sizeof entry, &entry, sizeof entry) ||
            entry.d_tag == DT_NULL)
            break;
        // The loader adds the bias to these in place, unless the section is read-only.
        uint64_t address = entry.d_un.d_ptr + (entry.d_un.d_ptr < load_bias ? load_bias : 0);
        if (entry.d_tag == DT_SYMTAB)
            tables.symbols = address;
        else if (entry.d_tag == DT_STRTAB)
            tables.names = address;
        else if (entry.d_tag == DT_STRSZ)
            tables.names_size = entry.d_un.d_val;
        else if (entry.d_tag == DT_HASH)
            tables.hash = address;
        else if (entry.d_tag == DT_GNU_HASH)
            tables.gnu_hash = address;
    }
    return tables;
}

// GNU's hash table does not state the count. Its chains lie in the symbols' order, so the last
// symbol ends the chain that starts latest.
static uint32_t count_by_gnu_hash(const struct elf_file *file, uint64_t table) {
    struct {
        uint32_t bucket_count, first_symbol, bloom_words, bloom_shift;
    } header;
    if (!elf_file_read(file, table, &header, sizeof header) || header.bucket_count > MOST_SYMBOLS)
        return 0;
    uint64_t buckets = table + sizeof header + header.bloom_words * sizeof(uint64_t);
    uint32_t last = 0, batch[BUCKETS_PER_READ], link;
    for (uint32_t done = 0; done < header.bucket_count; done += BUCKETS_PER_READ) {
        uint32_t left = header.bucket_count - done;
        size_t count = left < BUCKETS_PER_READ ? left : BUCKETS_PER_READ;
        if (!elf_file_read(file, buckets + done * sizeof *batch, batch, count * sizeof *batch))
            return 0;
        for (size_t i = 0; i < count; i++)
            last = batch[i] > last ? batch[i] : last;
    }
    uint64_t chains = buckets + header.bucket_count * sizeof *batch;
    for (; last >= header.first_symbol && last < MOST_SYMBOLS; last++) {
        if (!elf_file_read(file, chains + (last - header.first_symbol) * sizeof link, &link,
                           sizeof link))
            return 0;
        if (link & 1)
            return last + 1;
    }
    return 0;
}

static uint32_t count_symbols(const struct elf_file *file, const struct dynamic_tables *tables) {
    if (tables->gnu_hash)
        return count_by_gnu_hash(file, tables->gnu_hash);
    uint32_t count; // the second word of System V's table
    bool is_read = tables->hash && elf_file_read(file, tables->hash + 4, &count, sizeof count);
    return is_read && count <= MOST_SYMBOLS ? count : 0;
}

static bool describe_tables(struct elf_file *file, const char *build_id, uint64_t load_bias) {
    uint64_t dynamic = find_dynamic_section(file, build_id, load_bias);
    if (!dynamic)
        return false;
    struct dynamic_tables tables = find_tables(file, dynamic, load_bias);
    uint32_t count = count_symbols(file, &tables);
    if (!count || !(file->sections = calloc(SECTION_COUNT, sizeof *file->sections)))
        return false;
    file->section_count = SECTION_COUNT;
    file->sections[SYMBOLS_SECTION] = (Elf64_Shdr){.sh_type = SHT_DYNSYM,
                                                   .sh_offset = tables.symbols,
                                                   .sh_size = count * sizeof(Elf64_Sym),
                                                   .sh_link = NAMES_SECTION};
    file->sections[NAMES_SECTION] = (Elf64_Shdr){
        .sh_type = SHT_STRTAB, .sh_offset = tables.names, .sh_size = tables.names_size};
    return true;
}

bool elf_memory_open(struct elf_file *file, const char *process, const char *build_id,
                     uint64_t load_bias) {
    char path[PROC_PATH_BYTES];
    snprintf(path, sizeof path, "%s/mem", process);
    *file = (struct elf_file){.descriptor = open(path, O_RDONLY | O_CLOEXEC)};
    if (file->descriptor < 0)
        return false;
    bool is_described = describe_tables(file, build_id, load_bias);
    if (!is_described)
        elf_file_close(file);
    return is_described;
}
