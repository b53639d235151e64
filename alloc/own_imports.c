#include "alloc/own_imports.h"

#include "sampler/os/loaded_code.h"
#include "sampler/os/loaded_symbols.h"

// A function with the name of one of libc's is taken for a wrapper of it. One called `log` is not.
static void *choose(const char *name, void *bound, void *libm) {
    const struct link_map *libc = libc_module();
    if (library_segment(libc, PT_LOAD, bound) || (libm && library_segment(libm, PT_LOAD, bound)))
        return bound;
    struct definition in_libc = definition_in(libc, name), in_libm = definition_in(libm, name);
    if (in_libc.module)
        return definition_is_variable(program_definition(name)) ? function_address(in_libc) : bound;
    return in_libm.module ? function_address(in_libm) : bound;
}

void own_imports_repair(void) {
    const struct link_map *libm = program_definition("__fpclassify").module;
    if (own_module())
        library_rebind_imports(own_module(), choose, (void *)libm);
}
