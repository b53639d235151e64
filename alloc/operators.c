// C++'s operator new and delete, under their linker names. entries.S has the commonest forms.
//
// The library has no C++ runtime of its own. When memory runs out, it borrows the host's to find
// the new-handler and to throw, which allocates and takes the loader's lock.
#include "alloc/shim.h"

#include "dump/base/count_of.h"
#include "dump/base/quiet_write.h"

#include <dlfcn.h>
#include <stdlib.h>

typedef void new_handler(void);

static const char GET_NEW_HANDLER[] = "_ZSt15get_new_handlerv";

// A runtime that only a plugin has loaded is not in the global scope, so the caller's module is
// asked first. The handles are never closed: the exception needs them.
static void *find_runtime(uintptr_t caller) {
    static const char *const LIBRARIES[] = {"libstdc++.so.6", "libc++.so.1"};
    Dl_info module;
    if (dlsym(RTLD_DEFAULT, GET_NEW_HANDLER))
        return dlopen(NULL, RTLD_LAZY);
    void *handle =
        dladdr((void *)caller, &module) ? dlopen(module.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    for (size_t i = 0; i < COUNT_OF(LIBRARIES) && !(handle && dlsym(handle, GET_NEW_HANDLER)); i++)
        handle = dlopen(LIBRARIES[i], RTLD_LAZY | RTLD_NOLOAD);
    // Plain jemalloc would have had this one loaded.
    return handle ? handle : dlopen(LIBRARIES[0], RTLD_LAZY);
}

static void *runtime_function(const char *name, uintptr_t caller) {
    sampler_pause();
    void *runtime = find_runtime(caller);
    void *function = runtime ? dlsym(runtime, name) : NULL;
    dlerror(); // the host must not find our failures there
    sampler_resume();
    return function;
}

static new_handler *current_handler(uintptr_t caller) {
    new_handler *(*get_handler)(void) = runtime_function(GET_NEW_HANDLER, caller);
    return get_handler ? get_handler() : NULL;
}

static void *try_new(size_t size, size_t alignment) {
    return alignment ? je_aligned_alloc(alignment, size) : je_malloc(size);
}

__attribute__((noinline, cold)) static void *retry_or_throw(size_t size, size_t alignment,
                                                            uintptr_t caller) {
    for (new_handler *handler; (handler = current_handler(caller));) {
        handler();
        void *result = try_new(size, alignment);
        if (result)
            return result;
    }
    void (*throw_bad_alloc)(void) = runtime_function("_ZSt17__throw_bad_allocv", caller);
    if (throw_bad_alloc)
        throw_bad_alloc();
    warn_user("operator new failed, and there is no C++ runtime to throw std::bad_alloc with");
    abort();
}

static inline void *new_or_throw(size_t size, size_t alignment, const struct registers *caller) {
    bool is_candidate = may_be_sampled(size);
    void *result = try_new(size, alignment);
    if (!result)
        result = retry_or_throw(size, alignment, caller->pc);
    return is_candidate ? count_allocation(result, size, caller) : result;
}

// A new-handler may throw, and C cannot catch. The runtime's own nothrow form can: it calls our
// throwing one in a try block.
__attribute__((noinline, cold)) static void *retry_or_null(size_t size, size_t alignment,
                                                           uintptr_t caller) {
    Dl_info runtime;
    void *get_handler = runtime_function(GET_NEW_HANDLER, caller);
    if (!current_handler(caller) || !dladdr(get_handler, &runtime))
        return NULL;
    sampler_pause();
    void *handle = dlopen(runtime.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    const char *name = alignment ? "_ZnwmSt11align_val_tRKSt9nothrow_t" : "_ZnwmRKSt9nothrow_t";
    void *catching_new = handle ? dlsym(handle, name) : NULL;
    dlerror();
    sampler_resume();
    Dl_info found;
    if (!catching_new || !dladdr(catching_new, &found) || found.dli_fbase != runtime.dli_fbase)
        return NULL;
    char nothrow = 0;
    return alignment ? ((void *(*)(size_t, size_t, void *))catching_new)(size, alignment, &nothrow)
                     : ((void *(*)(size_t, void *))catching_new)(size, &nothrow);
}

static inline void *new_or_null(size_t size, size_t alignment, const struct registers *caller) {
    bool is_candidate = may_be_sampled(size);
    void *result = try_new(size, alignment);
    if (!result)
        return retry_or_null(size, alignment, caller->pc);
    return is_candidate ? count_allocation(result, size, caller) : result;
}

// Declares a function under the linker's name for an operator, and for its array form.
#define OPERATOR(type, function, single_name, array_name, ...)      \
    EXPORTED ENTRY type function(__VA_ARGS__) __asm__(single_name); \
    EXPORTED type function##_array(__VA_ARGS__) __asm__(array_name) \
        __attribute__((alias(single_name)));                        \
    type function(__VA_ARGS__)
#define NEW(function, suffix, ...) \
    OPERATOR(void *, function, "_Znwm" suffix, "_Znam" suffix, __VA_ARGS__)
#define DELETE(function, suffix, ...) \
    OPERATOR(void, function, "_ZdlPv" suffix, "_ZdaPv" suffix, __VA_ARGS__)
#define NOTHROW "RKSt9nothrow_t"
#define ALIGNED "St11align_val_t"

ENTRY void *new_slowly(size_t size) {
    return new_or_throw(size, 0, CALLER_REGISTERS());
}

// Where the last argument is of no use, it is left out: the calling conventions allow that.

NEW(new_nothrow, NOTHROW, size_t size) {
    return new_or_null(size, 0, CALLER_REGISTERS());
}

NEW(new_aligned, ALIGNED, size_t size, size_t alignment) {
    return new_or_throw(size, alignment, CALLER_REGISTERS());
}

NEW(new_aligned_nothrow, ALIGNED NOTHROW, size_t size, size_t alignment) {
    return new_or_null(size, alignment, CALLER_REGISTERS());
}

DELETE(delete_nothrow, NOTHROW, void *pointer) {
    free_slowly(pointer);
}

DELETE(delete_aligned, ALIGNED, void *pointer) {
    free_slowly(pointer);
}

DELETE(delete_aligned_nothrow, ALIGNED NOTHROW, void *pointer) {
    free_slowly(pointer);
}

DELETE(delete_sized_aligned, "m" ALIGNED, void *pointer, size_t size, size_t alignment) {
    // jemalloc's flags begin with the logarithm of the alignment.
    if (pointer && may_free_now(pointer))
        je_sdallocx(pointer, size, __builtin_ctzl(alignment));
}
