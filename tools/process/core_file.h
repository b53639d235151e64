// The ledger inside a core dump. Nothing here prints or exits.
#pragma once

#include "tools/process/ledger_failure.h"

// Whether a file that starts with these bytes is an ELF file, as a core dump is.
bool is_elf_file(const void *start, size_t size);

// Reads an open file, which messages call `name`. Returns NULL on failure.
struct profile *core_file_profile(int file, const char *name, bool peak, struct failure *failure);
