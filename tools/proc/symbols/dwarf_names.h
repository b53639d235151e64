// Turns DWARF's names for functions and files into a profile's strings.
#pragma once

#include "dump/profile/profile.h"

#include <elfutils/libdw.h>

// The linker's name if there is one, or else the source's, with its namespaces and classes.
profile_text dwarf_function_name(struct profile *profile, Dwarf_Die *function);

// Completes a path that is relative to where `unit` was compiled. `path` may be NULL.
profile_text dwarf_source_path(struct profile *profile, Dwarf_Die *unit, const char *path);
