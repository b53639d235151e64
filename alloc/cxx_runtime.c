#include "alloc/cxx_runtime.h"

#include "dump/base/count_of.h"
#include "dump/base/quiet_write.h"
#include "sampler/sampler.h"

#include <dlfcn.h>
#include <stdlib.h>

// A runtime that only a plugin has loaded is not in the global scope, so the caller's module is
// asked next. The handles are never closed: the exception needs them.
static void *find_runtime(uintptr_t caller) {
    static const char *const LIBRARIES[] = {"libstdc++.so.6", "libc++.so.1"};
    Dl_info module;
    if (dlsym(RTLD_DEFAULT, CXX_GET_NEW_HANDLER))
        return dlopen(NULL, RTLD_LAZY);
    void *handle =
        dladdr((void *)caller, &module) ? dlopen(module.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    for (size_t i = 0; i < COUNT_OF(LIBRARIES) && !(handle && dlsym(handle, CXX_GET_NEW_HANDLER));
         i++)
        handle = dlopen(LIBRARIES[i], RTLD_LAZY | RTLD_NOLOAD);
    // Plain jemalloc would have had this one loaded.
    return handle ? handle : dlopen(LIBRARIES[0], RTLD_LAZY);
}

static void *runtime_function(const char *name, uintptr_t caller) {
    own_allocations_begin();
    void *runtime = find_runtime(caller);
    void *function = runtime ? dlsym(runtime, name) : NULL;
    dlerror(); // the program must not find our failures there
    own_allocations_end();
    return function;
}

new_handler *cxx_new_handler(uintptr_t caller) {
    new_handler *(*get_handler)(void) = runtime_function(CXX_GET_NEW_HANDLER, caller);
    return get_handler ? get_handler() : NULL;
}

void cxx_throw_bad_alloc(uintptr_t caller) {
    void (*throw_bad_alloc)(void) = runtime_function("_ZSt17__throw_bad_allocv", caller);
    if (throw_bad_alloc)
        throw_bad_alloc();
    warn_user("operator new failed, and there is no C++ runtime to throw std::bad_alloc with");
    abort();
}

// A search of the global scope would find ours, so only the runtime's own module is asked.
void *cxx_runtime_operator(const char *name, uintptr_t caller) {
    Dl_info runtime, found;
    if (!dladdr(runtime_function(CXX_GET_NEW_HANDLER, caller), &runtime))
        return NULL;
    own_allocations_begin();
    void *handle = dlopen(runtime.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    void *function = handle ? dlsym(handle, name) : NULL;
    dlerror();
    own_allocations_end();
    return function && dladdr(function, &found) && found.dli_fbase == runtime.dli_fbase ? function
                                                                                        : NULL;
}
