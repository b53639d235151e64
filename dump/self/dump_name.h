// File names from the pattern of HEAPTALLY_OUT. Nothing here allocates.
#pragma once

#include "dump/base/settings.h"

#include <limits.h>

extern const char *dump_name_pattern; // the setting, which start-up puts here

// Sets `path` to the name of the next dump, and *is_numbered to whether asking again would give
// another. False if it is too long.
bool dump_name_next(char path[PATH_MAX], bool *is_numbered);

// Gives back the last number, for a dump that was not written after all.
void dump_name_unused(void);

// A forked child counts from 1 again, if its pid keeps its names apart.
void dump_name_restart(void);
