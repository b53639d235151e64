// The little of ELF that naming needs. It reads with pread and never maps the file, because inside
// the program a file that is cut short must not bring SIGBUS. It allocates.
#pragma once

#include "dump/base/build_id.h"
#include "dump/symbols/symbols.h"

#include <elf.h>

struct elf_file {
    int descriptor;
    Elf64_Shdr *sections;
    size_t section_count;
};

// Opens the file only if it is the build that was loaded. `build_id` is in hex, and may be empty.
bool elf_file_open(struct elf_file *file, const char *path, const char *build_id,
                   const struct loaded_file *loaded);
bool elf_file_read(const struct elf_file *file, uint64_t offset, void *buffer, size_t size);
void elf_file_close(struct elf_file *file);

// Finds a build id among the notes at `offset`, and writes it in hex.
bool elf_file_read_build_id(const struct elf_file *file, uint64_t offset, uint64_t size,
                            uint64_t alignment, char text[2 * BUILD_ID_MAX + 1]);
