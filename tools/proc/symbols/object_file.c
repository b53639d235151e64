#include "tools/proc/symbols/object_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

void build_id_to_hex(const void *id, ssize_t size, char *hex) {
    build_id_text(id, size > 0 && size <= BUILD_ID_MAX ? size : 0, hex);
}

bool object_file_open(struct object_file *file, const char *path) {
    *file = (struct object_file){0};
    // The path may come from a profile, and merely opening a device or a pipe has effects.
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0)
        return false;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    elf_version(EV_CURRENT);
    file->elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    file->path = strdup(path);
    bool is_usable = elf_kind(file->elf) == ELF_K_ELF && elf_cntl(file->elf, ELF_C_FDREAD) == 0;
    close(fd);
    if (!is_usable) {
        object_file_close(file);
        return false;
    }
    const void *id = NULL;
    ssize_t id_size = dwelf_elf_gnu_build_id(file->elf, &id);
    build_id_to_hex(id, id_size, file->build_id);
    return true;
}

void object_file_close(struct object_file *file) {
    elf_end(file->elf);
    free(file->path);
    free(file->image);
    *file = (struct object_file){0};
}

Elf_Scn *object_file_section(const struct object_file *file, GElf_Word type) {
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_type == type)
            return section;
    return NULL;
}

Elf_Scn *object_file_named_section(const struct object_file *file, const char *name) {
    size_t names;
    if (elf_getshdrstrndx(file->elf, &names) != 0)
        return NULL;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS)
            continue;
        const char *its_name = elf_strptr(file->elf, names, header.sh_name);
        if (its_name && strcmp(its_name, name) == 0)
            return section;
    }
    return NULL;
}

bool object_file_has_dwarf(const struct object_file *file) {
    return object_file_named_section(file, ".debug_info") ||
           object_file_named_section(file, ".zdebug_info");
}

uint32_t object_file_crc(const struct object_file *file) {
    size_t size = 0;
    const char *bytes = elf_rawfile(file->elf, &size);
    return crc32_z(0, (const Bytef *)bytes, size);
}

// Finds the next executable segment, at `*index` or after it.
static bool next_code_segment(const struct object_file *file, int *index, GElf_Phdr *segment) {
    while (gelf_getphdr(file->elf, (*index)++, segment))
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X))
            return true;
    return false;
}

uint64_t object_file_code_start(const struct object_file *file) {
    uint64_t start = UINT64_MAX;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
        if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_EXECINSTR) &&
            header.sh_addr < start)
            start = header.sh_addr;
    return start;
}

// In a separate debug file a segment keeps its address and size, and loses its place in the file.
static bool has_contents(const GElf_Phdr *segment) {
    return segment->p_filesz == segment->p_memsz;
}

// Whether the mapping is this segment rounded out to pages, of any size in use, or not rounded.
static bool covers_segment(const struct profile_mapping *mapping, const GElf_Phdr *segment,
                           uint64_t *bias) {
    static const uint64_t page_sizes[] = {4096, 16384, 65536, 1};
    for (size_t i = 0; i < COUNT_OF(page_sizes); i++) {
        uint64_t mask = ~(page_sizes[i] - 1);
        uint64_t start = segment->p_vaddr & mask;
        uint64_t limit = (segment->p_vaddr + segment->p_memsz + ~mask) & mask;
        if (limit - start == mapping->limit - mapping->start &&
            (!has_contents(segment) || (segment->p_offset & mask) == mapping->file_offset)) {
            *bias = mapping->start - start;
            return true;
        }
    }
    return false;
}

static bool overlaps_segment(const struct profile_mapping *mapping, const GElf_Phdr *segment,
                             uint64_t *bias) {
    *bias = mapping->start - mapping->file_offset + segment->p_offset - segment->p_vaddr;
    return has_contents(segment) && mapping->file_offset < segment->p_offset + segment->p_filesz &&
           segment->p_offset < mapping->file_offset + (mapping->limit - mapping->start);
}

typedef bool segment_test(const struct profile_mapping *, const GElf_Phdr *, uint64_t *bias);

// Fails if no segment passes the test, or if those that do disagree.
static bool agreed_bias(const struct object_file *file, const struct profile_mapping *mapping,
                        segment_test *test, uint64_t *bias) {
    bool found = false;
    GElf_Phdr segment;
    for (int index = 0; next_code_segment(file, &index, &segment);) {
        uint64_t candidate;
        if (!test(mapping, &segment, &candidate))
            continue;
        if (found && candidate != *bias)
            return false;
        found = true;
        *bias = candidate;
    }
    return found;
}

bool object_file_load_bias(const struct object_file *file, const struct profile_mapping *mapping,
                           bool is_same_build, uint64_t *bias) {
    // Some writers convert the addresses themselves, and say so with a mapping of everything.
    if (mapping->start == 0 && mapping->limit == UINT64_MAX && mapping->file_offset == 0) {
        *bias = 0;
        return true;
    }
    return agreed_bias(file, mapping, covers_segment, bias) ||
           (is_same_build && agreed_bias(file, mapping, overlaps_segment, bias));
}

enum { LONGEST_CALL = 7 };

// Copies the LONGEST_CALL bytes of code that end at `address`.
static bool read_code(const struct object_file *file, uint64_t address, uint8_t *code) {
    size_t size = 0;
    const char *bytes = elf_rawfile(file->elf, &size);
    GElf_Phdr segment;
    for (int index = 0; next_code_segment(file, &index, &segment);) {
        uint64_t inside = address - segment.p_vaddr, end = segment.p_offset + inside + 1;
        if (inside < segment.p_filesz && end >= LONGEST_CALL && end <= size) {
            memcpy(code, bytes + end - LONGEST_CALL, LONGEST_CALL);
            return true;
        }
    }
    return false;
}

static bool ends_in_x86_call(const uint8_t *code) {
    const uint8_t *end = code + LONGEST_CALL;
    for (const uint8_t *opcode = code; opcode + 1 < end; opcode++)
        if (opcode[0] == 0xff && (opcode[1] & 0x38) == 0x10) // through a register or memory
            return true;
    return end[-5] == 0xe8; // direct
}

static bool ends_in_arm64_call(const uint8_t *code) {
    uint32_t instruction;
    memcpy(&instruction, code + LONGEST_CALL - sizeof instruction, sizeof instruction);
    return (instruction & 0xfc000000) == 0x94000000 || // BL
           (instruction & 0xfeff0000) == 0xd63f0000;   // BLR and its authenticating forms
}

bool object_file_call_ends_at(const struct object_file *file, uint64_t address) {
    GElf_Ehdr header;
    uint8_t code[LONGEST_CALL];
    if (!gelf_getehdr(file->elf, &header) || !read_code(file, address, code))
        return false;
    if (header.e_machine == EM_X86_64 || header.e_machine == EM_386)
        return ends_in_x86_call(code);
    return header.e_machine != EM_AARCH64 || ends_in_arm64_call(code);
}

bool symbol_walk_next(struct symbol_walk *walk) {
    GElf_Shdr header;
    if (!walk->next && walk->table && gelf_getshdr(walk->table, &header)) {
        walk->data = elf_getdata(walk->table, NULL);
        walk->names_section = header.sh_link;
    }
    return walk->data && gelf_getsym(walk->data, walk->next++, &walk->entry);
}

const char *symbol_walk_name(const struct symbol_walk *walk) {
    return elf_strptr(walk->elf, walk->names_section, walk->entry.st_name) ?: "";
}
