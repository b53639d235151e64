// The little of ELF that naming needs. It reads with pread and never maps the file, because inside
// the host a file that is cut short must not bring SIGBUS. It allocates.
#pragma once

#include "dump/ledger/snapshot.h"

#include <elf.h>

struct elf_file {
    int descriptor;
    Elf64_Shdr *sections;
    size_t section_count;
};

// Opens the file only if it is the build that the module was loaded from.
bool elf_file_open(struct elf_file *file, const char *path, const struct snapshot_module *module);
bool elf_file_read(const struct elf_file *file, uint64_t offset, void *buffer, size_t size);
void elf_file_close(struct elf_file *file);
