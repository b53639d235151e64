// Looks names up in the symbol tables of the loaded modules. dlsym would take the loader's lock and
// allocate; this does neither, so it may be called inside malloc. The calls that follow the
// loader's list are for start-up, while that holds only the modules that are never unloaded.
#pragma once

#include <link.h>
#include <stddef.h>

struct definition {
    const struct link_map *module; // NULL if the name was not found
    ElfW(Sym) * symbol;
};

// The module that this library is.
const struct link_map *own_module(void);

// The definition of `name` in one module.
struct definition definition_in(const struct link_map *module, const char *name);

// The first definition of `name` in the modules from `first` on.
struct definition definition_from(const struct link_map *first, const char *name);

// The definition that the program's references to `name` are bound to.
static inline struct definition program_definition(const char *name) {
    return definition_from(_r_debug.r_map, name);
}

static inline void *definition_address(struct definition found) {
    return found.module ? (void *)(found.module->l_addr + found.symbol->st_value) : NULL;
}
