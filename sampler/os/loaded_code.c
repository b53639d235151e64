#include "sampler/os/loaded_code.h"

#include "sampler/os/loaded_symbols.h"
#include "sampler/os/pages.h"

#include <sys/auxv.h>
#include <sys/mman.h>

// A shared library is linked at address 0, so its ELF header is at its load bias. The program may
// be linked anywhere.
const ElfW(Phdr) *
    library_segment(const struct link_map *library, unsigned type, const void *address) {
    const ElfW(Ehdr) *header = (const void *)library->l_addr;
    bool is_program = library == _r_debug.r_map;
    const ElfW(Phdr) *segments =
        (const void *)(is_program ? getauxval(AT_PHDR) : library->l_addr + header->e_phoff);
    size_t count = is_program ? getauxval(AT_PHNUM) : header->e_phnum;
    for (size_t i = 0; i < count; i++)
        if (segments[i].p_type == type &&
            (uintptr_t)address - library->l_addr - segments[i].p_vaddr < segments[i].p_memsz)
            return &segments[i];
    return NULL;
}

int segment_protection(const ElfW(Phdr) * segment) {
    return PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
           (segment->p_flags & PF_X ? PROT_EXEC : 0);
}

bool library_move_symbol(const struct link_map *library, ElfW(Sym) * symbol, void *address) {
    const ElfW(Phdr) *segment = library_segment(library, PT_LOAD, symbol);
    size_t page_bytes = getauxval(AT_PAGESZ);
    char *page = (char *)((uintptr_t)&symbol->st_value & -page_bytes);
    if (!segment || !pages_protect(page, page_bytes, segment_protection(segment) | PROT_WRITE))
        return false;
    symbol->st_value = (uintptr_t)address - library->l_addr;
    return pages_protect(page, page_bytes, segment_protection(segment));
}

// The loader has made the RELRO segment read-only, except for a last page that it only partly
// fills.
static bool set_slot(const struct link_map *library, void **slot, void *function) {
    size_t page_bytes = getauxval(AT_PAGESZ);
    char *page = (char *)((uintptr_t)slot & -page_bytes);
    bool is_read_only = library_segment(library, PT_GNU_RELRO, page + page_bytes - 1);
    if (is_read_only && !pages_protect(page, page_bytes, PROT_READ | PROT_WRITE))
        return false;
    *slot = function;
    if (is_read_only)
        pages_protect(page, page_bytes, PROT_READ);
    return true;
}

static bool rebind_listed(const struct link_map *library, int list_tag, int size_tag,
                          import_choice *choose, void *context) {
    const ElfW(Rela) *list = dynamic_address(library, list_tag);
    const ElfW(Sym) *symbols = dynamic_address(library, DT_SYMTAB);
    const char *names = dynamic_address(library, DT_STRTAB);
    size_t count = dynamic_value(library, size_tag) / sizeof *list;
    for (size_t i = 0; i < count; i++) {
        const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(list[i].r_info)];
        // A weak reference has no type if the linker saw no definition.
        unsigned type = ELF64_ST_TYPE(symbol->st_info);
        if (symbol->st_shndx != SHN_UNDEF || !symbol->st_name ||
            (type != STT_FUNC && type != STT_NOTYPE))
            continue;
        void **slot = (void **)(library->l_addr + list[i].r_offset);
        void *chosen = choose(names + symbol->st_name, *slot, context);
        if (chosen != *slot && !set_slot(library, slot, chosen))
            return false;
    }
    return true;
}

bool library_rebind_imports(const struct link_map *library, import_choice *choose, void *context) {
    return rebind_listed(library, DT_JMPREL, DT_PLTRELSZ, choose, context) &&
           rebind_listed(library, DT_RELA, DT_RELASZ, choose, context);
}
