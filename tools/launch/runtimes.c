#include "tools/launch/runtimes.h"

#include "dump/base/count_of.h"
#include "dump/base/go_runtime.h"

#include <gelf.h>
#include <string.h>

#define BUILT_WITH(name) "is built with " name ", which needs its own malloc"

// A program calls the function if the runtime is a library, and defines it if that is linked in.
// AddressSanitizer contains LeakSanitizer, so the order matters.
static const struct {
    const char *start_function, *obstacle;
} SANITIZERS[] = {
    {"__asan_init", BUILT_WITH("AddressSanitizer")},
    {"__hwasan_init", BUILT_WITH("HWAddressSanitizer")},
    {"__tsan_init", BUILT_WITH("ThreadSanitizer")},
    {"__msan_init", BUILT_WITH("MemorySanitizer")},
    {"__lsan_init", BUILT_WITH("LeakSanitizer")},
};

// Returns the first of the sanitizers before `best` that a symbol table names, or else `best`.
static size_t search_table(Elf *elf, Elf_Scn *table, const GElf_Shdr *header, size_t best,
                           bool *has_go) {
    Elf_Data *data = elf_getdata(table, NULL);
    GElf_Sym symbol;
    for (int index = 0; data && gelf_getsym(data, index, &symbol); index++) {
        // A weak reference only asks whether a sanitizer is there.
        if (symbol.st_shndx == SHN_UNDEF && GELF_ST_BIND(symbol.st_info) == STB_WEAK)
            continue;
        const char *name = elf_strptr(elf, header->sh_link, symbol.st_name);
        *has_go |= name && strcmp(name, GO_RUNTIME_SYMBOL) == 0;
        for (size_t i = 0; name && i < best; i++)
            if (strcmp(name, SANITIZERS[i].start_function) == 0)
                best = i;
    }
    return best;
}

struct runtimes read_runtimes(int file) {
    bool has_go = false;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(file, ELF_C_READ_MMAP, NULL);
    size_t found = COUNT_OF(SANITIZERS);
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) &&
            (header.sh_type == SHT_DYNSYM || header.sh_type == SHT_SYMTAB))
            found = search_table(elf, section, &header, found, &has_go);
    elf_end(elf);
    return (struct runtimes){found < COUNT_OF(SANITIZERS) ? SANITIZERS[found].obstacle : NULL,
                             has_go};
}
