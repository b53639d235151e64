// Keeps our fork handlers, and then jemalloc's, ahead of all the program's.
//
// The first malloc registers both, since another library's constructor may fork before ours has
// run. But glibc allocates while it holds its list of handlers, so that malloc must never come from
// inside pthread_atfork. Nor should a handler of the program's run after ours have taken the
// allocator's locks, as one that was registered earlier would. So whoever registers first starts
// the allocator here, before the list is locked.
#include "alloc/base/hook.h"
#include "alloc/base/shim.h"

typedef void fork_handler(void);
extern void *__dso_handle __attribute__((visibility("hidden")));

// pthread_atfork is a stub in each module, which calls this and names that module.
HOOK(int, __register_atfork,
     (fork_handler * prepare, fork_handler *parent, fork_handler *child, void *module)) {
    if (module != __dso_handle) {
        start_sampler_once();
        allocator_start();
    }
    // Ours name no module, or exit would remove them. A fork in another thread just then would run
    // only half of them, and glibc aborts it if the list has shrunk.
    return NEXT(__register_atfork)(prepare, parent, child, module == __dso_handle ? NULL : module);
}
