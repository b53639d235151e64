// File names from the patterns of HEAPTALLY_OUT and HEAPTALLY_LEDGER. Nothing here allocates.
#pragma once

#include "dump/base/settings.h"

#include <limits.h>

// Remembers the starting directory, which relative settings go on meaning after a chdir.
void dump_name_init(const struct settings *settings);

// Sets `path` to the name of the next dump, and *is_numbered to whether asking again would give
// another. False if it is too long.
bool dump_name_next(char path[PATH_MAX], bool *is_numbered);

// Gives back the last number, for a dump that was not written after all.
void dump_name_unused(void);

// A forked child counts from 1 again, if its pid keeps its names apart.
void dump_name_restart(void);

// The path for this run's ledger file. False if it is too long.
bool ledger_file_name(char path[PATH_MAX]);
