// An open executable, shared library or separate debug file, which may be damaged.
#pragma once

#include "dump/base/build_id.h"
#include "dump/profile/profile.h"

#include <gelf.h>

enum { BUILD_ID_HEX_SIZE = 2 * BUILD_ID_MAX + 1 };

// Zeroed, it is closed.
struct object_file {
    Elf *elf;
    char *path;
    char *image; // what `elf` reads, if that is a copy in memory and not the file
    char build_id[BUILD_ID_HEX_SIZE]; // empty if it has none
};

// Fails, quietly, on anything but a regular ELF file.
bool object_file_open(struct object_file *file, const char *path);
void object_file_close(struct object_file *file);

// `hex` has BUILD_ID_HEX_SIZE bytes. It is left empty if the id is missing or too long.
void build_id_to_hex(const void *id, ssize_t size, char *hex);

// The first section of a type, such as SHT_SYMTAB, or NULL.
Elf_Scn *object_file_section(const struct object_file *file, GElf_Word type);
// The first section of a name that has contents in this file, or NULL.
Elf_Scn *object_file_named_section(const struct object_file *file, const char *name);
bool object_file_has_dwarf(const struct object_file *file);
// The checksum by which .gnu_debuglink knows a file.
uint32_t object_file_crc(const struct object_file *file);
// The lowest address of any code.
uint64_t object_file_code_start(const struct object_file *file);

// Finds what to subtract from the mapping's addresses to get the file's own. Unless
// `is_same_build`, the mapping has to cover a code segment exactly.
bool object_file_load_bias(const struct object_file *file, const struct profile_mapping *mapping,
                           bool is_same_build, uint64_t *bias);

// Whether a call instruction can end with the byte at `address`, as one does in every frame of a
// heap profile. True for a processor that this does not know.
bool object_file_call_ends_at(const struct object_file *file, uint64_t address);

// A walk through a symbol table. Start one with only the first two set; a NULL table has no
// symbols.
struct symbol_walk {
    Elf *elf;
    Elf_Scn *table;
    GElf_Sym entry; // the one in hand
    Elf_Data *data;
    size_t names_section;
    int next;
};

bool symbol_walk_next(struct symbol_walk *walk);
// The name of the symbol in hand, or "". It lasts as long as the file is open.
const char *symbol_walk_name(const struct symbol_walk *walk);
