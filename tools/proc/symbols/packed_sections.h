// Sections that libelf leaves packed: DWARF under zstd, which it knows only from elfutils 0.189 on
// and only in some builds, and the xz-packed symbol table of Fedora's stripped programs.
#pragma once

#include "tools/proc/symbols/object_file.h"

// If any section is packed with zstd, replaces the file with a copy in memory in which none is.
// Returns false, and leaves the file as it was, if one cannot be unpacked.
bool object_file_unpack_zstd(struct object_file *file);

// Opens the ELF file in .gnu_debugdata, which has the symbols that the program does not export.
bool object_file_open_debugdata(const struct object_file *file, struct object_file *symbols);
