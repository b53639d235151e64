#undef _FILE_OFFSET_BITS // which would turn the name mmap into mmap64

#include "alloc/hooks/mapping_hooks.h"

#include "alloc/base/next_function.h"
#include "alloc/base/shim.h"
#include "sampler/mappings/mapping_events.h"
#include "sampler/os/loaded_symbols.h"
#include "sampler/python/probed.h"

#include <stdarg.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

_Thread_local size_t size_of_jemallocs_call;

DECLARE_NEXT(mmap);
DECLARE_NEXT(mmap64);
DECLARE_NEXT(mremap);
DECLARE_NEXT(munmap);

// Another library's constructor may call before ours has run, and the sampler then starts here. But
// not under a malloc of the program's own, which may be the caller and is not ready for a call
// back.
static void start_if_early(void) {
    if (!SHARED(has_started) && !sampler_is_running() &&
        program_definition("malloc").module == own_module())
        start_early();
}

static bool is_hosts_call(size_t size) {
    if (size && size == size_of_jemallocs_call) {
        size_of_jemallocs_call = 0;
        return false;
    }
    start_if_early();
    return true;
}

static void forget_pages_if(bool may_replace_pages) {
    if (may_replace_pages)
        probed_forget();
}

// jemalloc calls with its locks held, when the loader must not be asked anything. So until the next
// definitions have been looked up, its calls go straight to the kernel.
#define MAY_CALL_NEXT(name, is_hosts) ((is_hosts) || next_##name.address)

// NOLINTBEGIN(bugprone-macro-parentheses): `name` is a declarator
#define HOOK_MMAP(name)                                                                        \
    EXPORTED ENTRY void *name(void *address, size_t size, int protection, int flags, int file, \
                              off_t offset) {                                                  \
        bool is_hosts = is_hosts_call(size);                                                   \
        forget_pages_if(flags &MAP_FIXED);                                                     \
        void *start =                                                                          \
            MAY_CALL_NEXT(name, is_hosts)                                                      \
                ? NEXT(name)(address, size, protection, flags, file, offset)                   \
                : (void *)syscall(SYS_mmap, address, size, protection, flags, file, offset);   \
        forget_pages_if(flags &MAP_FIXED);                                                     \
        if (is_hosts && start != MAP_FAILED)                                                   \
            sampler_note_map(start, size, CALLER_REGISTERS());                                 \
        return start;                                                                          \
    }
// NOLINTEND(bugprone-macro-parentheses)
HOOK_MMAP(mmap)
HOOK_MMAP(mmap64)

EXPORTED int munmap(void *start, size_t size) {
    bool is_hosts = is_hosts_call(size);
    uint64_t before = sampler_before_unmap();
    probed_forget();
    int result = MAY_CALL_NEXT(munmap, is_hosts) ? NEXT(munmap)(start, size)
                                                 : (int)syscall(SYS_munmap, start, size);
    probed_forget();
    if (is_hosts && result == 0)
        sampler_note_unmap(start, size, before);
    return result;
}

// As with realloc, the whole of the result is charged to the caller.
EXPORTED ENTRY void *mremap(void *old_start, size_t old_size, size_t size, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    void *wanted = flags & (MREMAP_FIXED | MREMAP_DONTUNMAP) ? va_arg(rest, void *) : NULL;
    va_end(rest);
    start_if_early(); // jemalloc never remaps, so the call is the host's
    uint64_t before = sampler_before_unmap();
    probed_forget();
    void *start = NEXT(mremap)(old_start, old_size, size, flags, wanted);
    probed_forget();
    if (start == MAP_FAILED)
        return start;
    if (!(flags & MREMAP_DONTUNMAP))
        sampler_note_unmap(old_start, old_size, before);
    sampler_note_map(start, size, CALLER_REGISTERS());
    return start;
}
