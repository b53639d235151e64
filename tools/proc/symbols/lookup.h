// What is known of a batch of addresses in one module. The batch is sorted, so that the module's
// tables are each read once, in their own order, and need no index.
#pragma once

#include "tools/proc/symbols/object_file.h"

#include <elfutils/libdw.h>

struct lookup {
    uint64_t address; // the file's own
    struct profile *profile;
    uint32_t location;

    const char *symbol; // lasts while the file is open
    GElf_Sym symbol_entry;
    uint32_t scope; // the innermost function in the DWARF unit being read, or PROFILE_NONE
    bool has_lines; // the location has been given its lines
};

struct lookups {
    struct lookup *items; // by address
    size_t count;
};

// Those with an address in [start, limit).
struct lookups lookups_within(struct lookups all, uint64_t start, uint64_t limit);

// Sets `symbol` wherever a function's range in this table holds the address.
void lookup_symbols(struct lookups lookups, const struct object_file *file, Elf_Scn *table);

// Gives each location that the DWARF covers its files, lines and inlined frames. The outermost
// function keeps any name that it has, so that rows do not depend on whether DWARF was at hand.
// Returns whether some unit's entries are in a .dwo file that was not found or not readable.
bool lookup_lines(struct lookups lookups, const struct object_file *file, Dwarf *dwarf,
                  const char *module_name);
