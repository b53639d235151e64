#include "dump/symbols/elf_file.h"

#include "dump/base/clock.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_NOTE_BYTES = 1024 };

bool elf_file_read(const struct elf_file *file, uint64_t offset, void *buffer, size_t size) {
    return offset <= INT64_MAX &&
           pread(file->descriptor, buffer, size, (off_t)offset) == (ssize_t)size;
}

static bool read_sections(struct elf_file *file) {
    Elf64_Ehdr header;
    if (!elf_file_read(file, 0, &header, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        header.e_shentsize != sizeof *file->sections || header.e_shnum == 0)
        return false;
    file->section_count = header.e_shnum;
    file->sections = calloc(file->section_count, sizeof *file->sections);
    return file->sections && elf_file_read(file, header.e_shoff, file->sections,
                                           file->section_count * sizeof *file->sections);
}

bool elf_file_read_build_id(const struct elf_file *file, uint64_t offset, uint64_t size,
                            uint64_t alignment, char text[2 * BUILD_ID_MAX + 1]) {
    char notes[MOST_NOTE_BYTES];
    uint8_t id[BUILD_ID_MAX];
    size = size < sizeof notes ? size : sizeof notes;
    size_t id_size = elf_file_read(file, offset, notes, size)
                         ? build_id_in_notes(notes, size, alignment, id)
                         : 0;
    build_id_text(id, id_size, text);
    return id_size > 0;
}

static bool has_build_id(const struct elf_file *file, const char *wanted) {
    for (size_t i = 0; i < file->section_count; i++) {
        const Elf64_Shdr *section = &file->sections[i];
        char text[2 * BUILD_ID_MAX + 1];
        if (section->sh_type == SHT_NOTE &&
            elf_file_read_build_id(file, section->sh_offset, section->sh_size,
                                   section->sh_addralign, text))
            return strcmp(text, wanted) == 0;
    }
    return false;
}

bool elf_file_open(struct elf_file *file, const char *path, const char *build_id,
                   const struct loaded_file *loaded) {
    // The path may come from an untrusted ledger, and merely opening a device can have effects.
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    *file =
        (struct elf_file){.descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)};
    if (file->descriptor < 0)
        return false;
    bool is_same_build =
        read_sections(file) &&
        (build_id[0] ? has_build_id(file, build_id)
                     : fstat(file->descriptor, &status) == 0 && loaded->inode == status.st_ino &&
                           loaded->modified_ns == timespec_ns(status.st_mtim));
    if (!is_same_build)
        elf_file_close(file);
    return is_same_build;
}

void elf_file_close(struct elf_file *file) {
    close(file->descriptor);
    free(file->sections);
}
