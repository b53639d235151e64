#undef _FILE_OFFSET_BITS // which would turn the name mmap into mmap64

#include "alloc/hooks/mapping_hooks.h"

#include "alloc/base/hook.h"
#include "alloc/base/shim.h"
#include "alloc/hooks/python_pools.h"
#include "sampler/mappings/mapping_events.h"
#include "sampler/os/loaded_symbols.h"
#include "sampler/python/probed.h"

#include <stdarg.h>
#include <sys/mman.h>

// Another library's constructor may call before ours has run, and the sampler then starts here. But
// not under a malloc of the program's own, which may be the caller and is not ready for a call
// back.
static void start_if_early(void) {
    if (!SHARED(has_started) && !sampler_is_running() &&
        program_definition("malloc").module == own_module())
        start_early();
}

static bool is_programs_call(size_t size, void *caller) {
    if (allocator_is_mapping(size, arch_code_address((uintptr_t)caller)))
        return false;
    start_if_early();
    return true;
}

static void forget_pages_if(bool may_replace_pages) {
    if (may_replace_pages)
        probed_forget();
}

static void note_new_mapping(void *start, size_t size, int flags, const struct registers *caller) {
    if (python_pools_note_mmap(size, flags, caller->pc))
        sampler_note_python_pools(start, size, caller);
    else
        sampler_note_map(start, size, caller);
}

// NOLINTBEGIN(bugprone-macro-parentheses): `name` is a declarator
#define HOOK_MMAP(name)                                                                    \
    HOOK_ANY_VERSION(                                                                      \
        ENTRY void *, name,                                                                \
        (void *address, size_t size, int protection, int flags, int file, off_t offset)) { \
        bool is_programs = is_programs_call(size, __builtin_return_address(0));            \
        forget_pages_if(flags &MAP_FIXED);                                                 \
        void *start = NEXT(name)(address, size, protection, flags, file, offset);          \
        forget_pages_if(flags &MAP_FIXED);                                                 \
        if (is_programs && start != MAP_FAILED)                                            \
            note_new_mapping(start, size, flags, CALLER_REGISTERS());                      \
        return start;                                                                      \
    }
// NOLINTEND(bugprone-macro-parentheses)
HOOK_MMAP(mmap)
HOOK_MMAP(mmap64)

HOOK_ANY_VERSION(int, munmap, (void *start, size_t size)) {
    bool is_programs = is_programs_call(size, __builtin_return_address(0));
    uint64_t before = sampler_before_unmap();
    probed_forget();
    int result = NEXT(munmap)(start, size);
    probed_forget();
    if (is_programs && result == 0)
        sampler_note_unmap(start, size, before);
    return result;
}

// As with realloc, the whole of the result is charged to the caller.
HOOK_ANY_VERSION(ENTRY void *, mremap,
                 (void *old_start, size_t old_size, size_t size, int flags, ...)) {
    va_list rest;
    va_start(rest, flags);
    void *wanted = flags & (MREMAP_FIXED | MREMAP_DONTUNMAP) ? va_arg(rest, void *) : NULL;
    va_end(rest);
    bool is_programs = is_programs_call(0, __builtin_return_address(0)); // jemalloc never remaps
    uint64_t before = sampler_before_unmap();
    probed_forget();
    void *start = NEXT(mremap)(old_start, old_size, size, flags, wanted);
    probed_forget();
    if (!is_programs || start == MAP_FAILED)
        return start;
    if (!(flags & MREMAP_DONTUNMAP))
        sampler_note_unmap(old_start, old_size, before);
    sampler_note_map(start, size, CALLER_REGISTERS());
    return start;
}
