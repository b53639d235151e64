// The exported names of a library whose file is out of reach: deleted after it was loaded, made
// with memfd_create, or left outside a chroot. The loader keeps them in the process's memory.
#pragma once

#include "dump/symbols/elf_file.h"

// Opens the memory of `process`, a folder in /proc, as a file whose offsets are addresses and whose
// only sections are the library's dynamic symbols and their names. Fails unless the library at
// `load_bias` has this build id, or has none if `build_id` is empty. It allocates.
bool elf_memory_open(struct elf_file *file, const char *process, const char *build_id,
                     uint64_t load_bias);
