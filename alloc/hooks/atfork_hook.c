// Keeps our fork handlers, and then jemalloc's, ahead of all the program's.
//
// The first malloc registers both, since another library's constructor may fork before ours has
// run. But glibc allocates while it holds its list of handlers, so that malloc must never come from
// inside pthread_atfork. Nor should a handler of the program's run after ours have taken the
// allocator's locks, as one that was registered earlier would. So whoever registers first starts
// the allocator here, before the list is locked.
#include "alloc/base/shim.h"
#include "sampler/os/loaded_symbols.h"

typedef void fork_handler(void);
extern void *__dso_handle __attribute__((visibility("hidden")));

// The C library's definition, found without dlsym, as this may be inside malloc. It comes after
// ours, unless the program was linked with the C library ahead of us.
static void *hidden_function(const char *name) {
    const struct link_map *own = own_module();
    struct definition later = definition_from(own ? own->l_next : NULL, name);
    return definition_address(later.module ? later : program_definition(name));
}

// pthread_atfork is a stub in each module, which calls this and names that module.
EXPORTED int __register_atfork(fork_handler *prepare, fork_handler *parent, fork_handler *child,
                               void *module);

int __register_atfork(fork_handler *prepare, fork_handler *parent, fork_handler *child,
                      void *module) {
    static __typeof__(__register_atfork) *next;
    if (module != __dso_handle) {
        start_sampler_once();
        nallocx(1, 0); // starts jemalloc, and allocates nothing
    }
    if (!SHARED(next))
        SHARE(next, hidden_function("__register_atfork"));
    // Ours name no module, or exit would remove them. A fork in another thread just then would run
    // only half of them, and glibc aborts it if the list has shrunk.
    return next(prepare, parent, child, module == __dso_handle ? NULL : module);
}
