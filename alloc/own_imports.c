#include "alloc/own_imports.h"

#include "sampler/os/loaded_code.h"
#include "sampler/os/loaded_symbols.h"

#include <string.h>

// A thread that runs the program's callbacks must be known to a collector that wraps these.
static bool is_about_threads(const char *name) {
    return strcmp(name, "pthread_create") == 0 || strcmp(name, "pthread_join") == 0 ||
           strcmp(name, "pthread_detach") == 0;
}

// The program's own wrapper is kept: with its own clock, say, its objects age as it believes they
// do.
static bool is_to_keep(const char *name) {
    struct definition found = program_definition(name);
    return !definition_is_variable(found) &&
           (found.module == _r_debug.r_map || found.module == own_module() ||
            is_about_threads(name));
}

static void *choose(const char *name, void *bound, void *libm) {
    const struct link_map *libc = libc_module();
    if (library_segment(libc, PT_LOAD, bound) || (libm && library_segment(libm, PT_LOAD, bound)))
        return bound;
    struct definition in_libc = newest_version_in(libc, name);
    if (in_libc.module)
        return is_to_keep(name) ? bound : function_address(in_libc);
    struct definition in_libm = newest_version_in(libm, name);
    return in_libm.module ? function_address(in_libm) : bound;
}

void own_imports_repair(void) {
    const struct link_map *libm = program_definition("__fpclassify").module;
    if (own_module())
        library_rebind_imports(own_module(), choose, (void *)libm);
}
