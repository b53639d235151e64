#include "alloc/libc_redirect.h"

#include "dump/base/count_of.h"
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

// The C library is linked at address 0, so its ELF header is at its load bias.
static const ElfW(Phdr) * segment_holding(const struct link_map *libc, const void *address) {
    const ElfW(Ehdr) *header = (const void *)libc->l_addr;
    const ElfW(Phdr) *segments = (const void *)(libc->l_addr + header->e_phoff);
    for (size_t i = 0; i < header->e_phnum; i++)
        if (segments[i].p_type == PT_LOAD &&
            (uintptr_t)address - libc->l_addr - segments[i].p_vaddr < segments[i].p_memsz)
            return &segments[i];
    return NULL;
}

static int protection_of(const ElfW(Phdr) * segment) {
    return PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
           (segment->p_flags & PF_X ? PROT_EXEC : 0);
}

void redirect_libc_malloc(void) {
    static bool is_done;
    const struct link_map *own = own_module();
    if (!own || __atomic_exchange_n(&is_done, true, __ATOMIC_RELAXED))
        return;
    struct definition in_libc = definition_from(own, "gnu_get_libc_version");
    const struct link_map *libc = in_libc.module;
    const ElfW(Phdr) *segment = libc ? segment_holding(libc, in_libc.symbol) : NULL;
    if (!segment)
        return;

    ElfW(Sym) * symbols[COUNT_OF(NAMES)];
    uintptr_t start = UINTPTR_MAX, end = 0;
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        symbols[i] = definition_in(libc, NAMES[i]).symbol;
        if (symbols[i] && (uintptr_t)symbols[i] < start)
            start = (uintptr_t)symbols[i];
        if (symbols[i] && (uintptr_t)(symbols[i] + 1) > end)
            end = (uintptr_t)(symbols[i] + 1);
    }
    // One call covers them all, so that either all change or none. Where the table shares a segment
    // with code, as on aarch64, other threads may be running there, and it stays executable.
    start &= ~(getauxval(AT_PAGESZ) - 1);
    if (!pages_protect((void *)start, end - start, protection_of(segment) | PROT_WRITE))
        return;
    for (size_t i = 0; i < COUNT_OF(NAMES); i++)
        if (symbols[i])
            symbols[i]->st_value =
                (uintptr_t)definition_address(definition_in(own, NAMES[i])) - libc->l_addr;
    pages_protect((void *)start, end - start, protection_of(segment));
}
