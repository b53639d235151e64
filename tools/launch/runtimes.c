#include "tools/launch/runtimes.h"

#include "dump/base/count_of.h"
#include "dump/base/go_runtime.h"
#include "tools/proc/symbols/object_file.h"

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
static size_t search_table(struct symbol_walk walk, size_t best, bool *has_go) {
    while (symbol_walk_next(&walk)) {
        // A weak reference only asks whether a sanitizer is there.
        if (walk.entry.st_shndx == SHN_UNDEF && GELF_ST_BIND(walk.entry.st_info) == STB_WEAK)
            continue;
        const char *name = symbol_walk_name(&walk);
        *has_go |= strcmp(name, GO_RUNTIME_SYMBOL) == 0;
        for (size_t i = 0; i < best; i++)
            if (strcmp(name, SANITIZERS[i].start_function) == 0)
                best = i;
    }
    return best;
}

struct runtimes read_runtimes(const char *path) {
    static const GElf_Word TABLES[] = {SHT_DYNSYM, SHT_SYMTAB};
    bool has_go = false;
    size_t found = COUNT_OF(SANITIZERS);
    struct object_file file = {0};
    object_file_open(&file, path);
    for (size_t i = 0; file.elf && i < COUNT_OF(TABLES); i++) {
        struct symbol_walk walk = {.elf = file.elf, .table = object_file_section(&file, TABLES[i])};
        found = search_table(walk, found, &has_go);
    }
    object_file_close(&file);
    return (struct runtimes){found < COUNT_OF(SANITIZERS) ? SANITIZERS[found].obstacle : NULL,
                             has_go};
}
