// Changes what the loader has set up for a shared library: its symbol table and its imports.
// Nothing here allocates or locks; all of it may change errno.
#pragma once

#include <link.h>
#include <stdbool.h>

// The library's segment of this type that holds `address`, or NULL.
const ElfW(Phdr) *
    library_segment(const struct link_map *library, unsigned type, const void *address);

// As mprotect takes it.
int segment_protection(const ElfW(Phdr) * segment);

// Has later look-ups of one of the library's symbols find `address`.
bool library_move_symbol(const struct link_map *library, ElfW(Sym) * symbol, void *address);

// Is given each function that a library imports, and returns the address that it should have.
typedef void *import_choice(const char *name, void *bound, void *context);

// False if a page could not be made writable.
bool library_rebind_imports(const struct link_map *library, import_choice *choose, void *context);
