// Looks names up in the symbol tables of the loaded modules. dlsym would take the loader's lock and
// allocate; this does neither, so it may be called inside malloc. The calls that follow the
// loader's list are for start-up, while that holds only the modules that are never unloaded.
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct definition {
    const struct link_map *module; // NULL if the name was not found
    ElfW(Sym) * symbol;
};

// The module that this library is.
const struct link_map *own_module(void);

// The C library's.
const struct link_map *libc_module(void);

// The value of an entry in a module's dynamic section, or 0; and that of one which is an address.
uintptr_t dynamic_value(const struct link_map *module, int tag);
void *dynamic_address(const struct link_map *module, int tag);

// A module has a definition for each version of a name. They are numbered from 0, in no order.
struct definition version_in(const struct link_map *module, const char *name, unsigned number);

// The one that a new program would be linked to.
struct definition newest_version_in(const struct link_map *module, const char *name);

// The definition of `name` in one module.
static inline struct definition definition_in(const struct link_map *module, const char *name) {
    return version_in(module, name, 0);
}

// The first definition of `name` in the modules from `first` on.
struct definition definition_from(const struct link_map *first, const char *name);

// The definition that the program's references to `name` are bound to.
static inline struct definition program_definition(const char *name) {
    return definition_from(_r_debug.r_map, name);
}

static inline bool definition_is_variable(struct definition found) {
    unsigned type = found.module ? ELF64_ST_TYPE(found.symbol->st_info) : STT_NOTYPE;
    return type == STT_OBJECT || type == STT_COMMON || type == STT_TLS;
}

static inline void *definition_address(struct definition found) {
    return found.module ? (void *)(found.module->l_addr + found.symbol->st_value) : NULL;
}

// The same for a function, which may be one that chooses its code by the processor.
void *function_address(struct definition found);
