#include "alloc/libc_redirect.h"

#include "alloc/base/hook.h"
#include "dump/base/count_of.h"
#include "sampler/os/loaded_code.h"
#include "sampler/os/loaded_symbols.h"
#include "sampler/os/pages.h"

#include <sys/auxv.h>
#include <sys/mman.h>

// The rest of the C library, such as strdup and reallocarray, already calls the program's malloc.
// clang-format off
static const char *const NAMES[] = {
    "malloc", "calloc", "realloc", "free", "cfree", "posix_memalign", "aligned_alloc", "memalign",
    "valloc", "pvalloc", "malloc_usable_size", "malloc_trim", "mallopt", "mallinfo", "mallinfo2",
    "malloc_stats", "malloc_info", "__libc_malloc", "__libc_calloc", "__libc_realloc", "__libc_free",
    "__libc_memalign", "__libc_valloc", "__libc_pvalloc", "__libc_mallopt", "__libc_mallinfo",
    "free_sized", "free_aligned_sized",
};
// clang-format on

// The part of libc's symbol table that changes.
struct span {
    uintptr_t start, end;
};

typedef void symbol_action(ElfW(Sym) * symbol, void *ours, struct span *span);

static void widen_span(ElfW(Sym) * symbol, void *ours, struct span *span) {
    (void)ours;
    span->start = (uintptr_t)symbol < span->start ? (uintptr_t)symbol : span->start;
    span->end = (uintptr_t)(symbol + 1) > span->end ? (uintptr_t)(symbol + 1) : span->end;
}

static void point_at_ours(ElfW(Sym) * symbol, void *ours, struct span *span) {
    (void)span;
    symbol->st_value = (uintptr_t)ours - libc_module()->l_addr;
}

static void each_version(const char *name, void *ours, symbol_action *act, struct span *span) {
    struct definition in_libc;
    for (unsigned i = 0; (in_libc = version_in(libc_module(), name, i)).module; i++)
        if (definition_address(in_libc) != ours)
            act(in_libc.symbol, ours, span);
}

// A wrapper that was loaded after us finds its own next function in libc's table. If that were
// ours, the two would call each other for ever, so such a name is left alone.
static void each_symbol(bool includes_malloc, symbol_action *act, struct span *span) {
    for (size_t i = 0; includes_malloc && i < COUNT_OF(NAMES); i++)
        each_version(NAMES[i], definition_address(definition_in(own_module(), NAMES[i])), act,
                     span);
    for (struct hook *hook = __start_hooks; hook < __stop_hooks; hook++)
        if (hook_next(hook) && hook->next_is_libcs)
            each_version(hook->name, hook->function, act, span);
}

void redirect_libc(bool includes_malloc) {
    static bool has_malloc;
    if (has_malloc || !hooks_are_in_front())
        return;
    has_malloc = includes_malloc;
    struct span span = {UINTPTR_MAX, 0};
    each_symbol(includes_malloc, widen_span, &span);
    const ElfW(Phdr) *segment = library_segment(libc_module(), PT_LOAD, (void *)span.start);
    // One call covers them all, so that either all change or none. Where the table shares a segment
    // with code, as on aarch64, other threads may be running there, and it stays executable.
    char *start = (char *)(span.start & -getauxval(AT_PAGESZ));
    size_t size = span.end - (uintptr_t)start;
    if (!segment || !pages_protect(start, size, segment_protection(segment) | PROT_WRITE))
        return;
    each_symbol(includes_malloc, point_at_ours, NULL);
    pages_protect(start, size, segment_protection(segment));
}
