#include "tools/proc/symbols/packed_sections.h"

#include "dump/base/units.h"
#include "tools/base/memory.h"

#include <lzma.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>

// ELFCOMPRESS_ZSTD, which elf.h has only from glibc 2.37 on.
enum { PACKED_WITH_ZSTD = 2 };

// Far above real files, and a bound on what a damaged one can ask for.
#define MOST_UNPACKED_DWARF (16 * GIB)
#define MOST_UNPACKED_SYMBOLS (512 * MIB)

// The packed bytes of a section under zstd, and its size when unpacked.
struct packed {
    const char *bytes;
    size_t size, unpacked_size;
};

static bool find_zstd_bytes(Elf_Scn *section, struct packed *packed) {
    GElf_Chdr header;
    Elf_Data *data;
    if (!gelf_getchdr(section, &header) || header.ch_type != PACKED_WITH_ZSTD ||
        !(data = elf_rawdata(section, NULL)) || data->d_size < sizeof header)
        return false;
    *packed = (struct packed){(const char *)data->d_buf + sizeof header,
                              data->d_size - sizeof header, header.ch_size};
    return true;
}

static size_t aligned(size_t size) {
    return (size + 7) & ~(size_t)7;
}

// Appends each unpacked section to the image of the file, and points its header there.
static bool append_sections(const struct object_file *file, char *image, size_t file_size) {
    const Elf64_Ehdr *header = elf64_getehdr(file->elf);
    size_t end = aligned(file_size);
    struct packed packed;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        if (!find_zstd_bytes(section, &packed))
            continue;
        Elf64_Shdr entry;
        size_t entry_offset = elf_ndxscn(section) * sizeof entry;
        if (!header || header->e_shoff > file_size ||
            file_size - header->e_shoff < entry_offset + sizeof entry ||
            ZSTD_decompress(image + end, packed.unpacked_size, packed.bytes, packed.size) !=
                packed.unpacked_size)
            return false;
        gelf_getshdr(section, &entry);
        entry.sh_flags &= ~(Elf64_Xword)SHF_COMPRESSED;
        entry.sh_offset = end;
        entry.sh_size = packed.unpacked_size;
        entry.sh_addralign = 1;
        memcpy(image + header->e_shoff + entry_offset, &entry, sizeof entry);
        end += aligned(packed.unpacked_size);
    }
    return true;
}

// Takes `image` over, whatever the result.
static bool open_image(struct object_file *file, char *image, size_t size) {
    Elf *elf = elf_memory(image, size);
    if (elf_kind(elf) != ELF_K_ELF) {
        elf_end(elf);
        free(image);
        return false;
    }
    elf_end(file->elf);
    free(file->image);
    file->elf = elf;
    file->image = image;
    return true;
}

bool object_file_unpack_zstd(struct object_file *file) {
    size_t added = 0, file_size = 0;
    struct packed packed;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        if (!find_zstd_bytes(section, &packed))
            continue;
        if (packed.unpacked_size > MOST_UNPACKED_DWARF - added)
            return false;
        added += aligned(packed.unpacked_size);
    }
    if (!added)
        return true;
    const char *bytes = elf_rawfile(file->elf, &file_size);
    char *image = bytes ? try_malloc(aligned(file_size) + added) : NULL;
    if (image && append_sections(file, memcpy(image, bytes, file_size), file_size))
        return open_image(file, image, aligned(file_size) + added);
    free(image);
    return false;
}

bool object_file_open_debugdata(const struct object_file *file, struct object_file *symbols) {
    *symbols = (struct object_file){0};
    Elf_Data *data = elf_rawdata(object_file_named_section(file, ".gnu_debugdata"), NULL);
    // xz keeps the unpacked size at its far end. Pages of the buffer that stay unused cost nothing.
    char *image = data ? try_malloc(MOST_UNPACKED_SYMBOLS) : NULL;
    uint64_t memory_limit = MOST_UNPACKED_SYMBOLS;
    size_t taken = 0, size = 0;
    if (image &&
        lzma_stream_buffer_decode(&memory_limit, 0, NULL, data->d_buf, &taken, data->d_size,
                                  (uint8_t *)image, &size, MOST_UNPACKED_SYMBOLS) == LZMA_OK)
        return open_image(symbols, image, size);
    free(image);
    return false;
}
