#include "sampler/os/loaded_symbols.h"

#include <stdbool.h>
#include <string.h>
#include <sys/auxv.h>

struct symbol_table {
    ElfW(Sym) * symbols;
    const char *names;
    const uint32_t *gnu_hash, *sysv_hash; // a module has at least one of them
};

const struct link_map *own_module(void) {
    const struct link_map *module = _r_debug.r_map;
    while (module && module->l_ld != _DYNAMIC)
        module = module->l_next;
    return module;
}

const struct link_map *libc_module(void) {
    static const struct link_map *_Atomic libc;
    if (!libc)
        libc = program_definition("gnu_get_libc_release").module;
    return libc;
}

uintptr_t dynamic_value(const struct link_map *module, int tag) {
    for (const ElfW(Dyn) *entry = module->l_ld; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

// The loader turns these offsets into addresses, unless the section is read-only.
void *dynamic_address(const struct link_map *module, int tag) {
    uintptr_t offset = dynamic_value(module, tag);
    return (void *)(offset && offset < module->l_addr ? module->l_addr + offset : offset);
}

static struct symbol_table table_of(const struct link_map *module) {
    const uint32_t *gnu_hash = dynamic_address(module, DT_GNU_HASH);
    return (struct symbol_table){dynamic_address(module, DT_SYMTAB),
                                 dynamic_address(module, DT_STRTAB), gnu_hash,
                                 gnu_hash ? NULL : dynamic_address(module, DT_HASH)};
}

// A program that takes a function's address may list the name with a value, yet not define it.
static bool defines(const struct symbol_table *table, uint32_t index, const char *name) {
    const ElfW(Sym) *symbol = &table->symbols[index];
    return symbol->st_shndx != SHN_UNDEF && ELF64_ST_BIND(symbol->st_info) != STB_LOCAL &&
           strcmp(table->names + symbol->st_name, name) == 0;
}

// Both searches return the symbol's index, or 0. They pass over the first `skipped` matches.
static uint32_t search_gnu_hash(const struct symbol_table *table, const char *name,
                                unsigned skipped) {
    const struct {
        uint32_t bucket_count, first_symbol, bloom_words, bloom_shift;
        ElfW(Addr) bloom[];
    } *header = (const void *)table->gnu_hash;
    const uint32_t *buckets = (const uint32_t *)&header->bloom[header->bloom_words];
    const uint32_t *hashes = buckets + header->bucket_count; // the lowest bit ends a chain
    uint32_t hash = 5381;
    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + (unsigned char)*letter;
    uint32_t index = header->bucket_count ? buckets[hash % header->bucket_count] : 0;
    while (index) {
        uint32_t listed = hashes[index - header->first_symbol];
        if ((listed | 1) == (hash | 1) && defines(table, index, name) && skipped-- == 0)
            break;
        index = listed & 1 ? 0 : index + 1;
    }
    return index;
}

static uint32_t search_sysv_hash(const struct symbol_table *table, const char *name,
                                 unsigned skipped) {
    uint32_t bucket_count = table->sysv_hash[0], hash = 0;
    const uint32_t *buckets = table->sysv_hash + 2, *chains = buckets + bucket_count;
    for (const char *letter = name; *letter; letter++) {
        hash = (hash << 4) + (unsigned char)*letter;
        hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
    }
    uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0;
    while (index && !(defines(table, index, name) && skipped-- == 0))
        index = chains[index];
    return index;
}

struct definition version_in(const struct link_map *module, const char *name, unsigned number) {
    struct symbol_table table = module ? table_of(module) : (struct symbol_table){0};
    uint32_t index = !table.symbols || !table.names ? 0
                     : table.gnu_hash               ? search_gnu_hash(&table, name, number)
                     : table.sysv_hash              ? search_sysv_hash(&table, name, number)
                                                    : 0;
    return index ? (struct definition){module, &table.symbols[index]} : (struct definition){0};
}

struct definition newest_version_in(const struct link_map *module, const char *name) {
    enum { HIDDEN_VERSION = 0x8000 };
    struct definition found;
    for (unsigned i = 0; (found = version_in(module, name, i)).module; i++) {
        const uint16_t *versions = dynamic_address(module, DT_VERSYM);
        if (!versions || !(versions[found.symbol - table_of(module).symbols] & HIDDEN_VERSION))
            break;
    }
    return found;
}

struct definition definition_from(const struct link_map *first, const char *name) {
    struct definition found = {0};
    for (const struct link_map *module = first; module && !found.module; module = module->l_next)
        found = definition_in(module, name);
    return found;
}

void *function_address(struct definition found) {
    void *address = definition_address(found);
    if (address && ELF64_ST_TYPE(found.symbol->st_info) == STT_GNU_IFUNC)
        return ((void *(*)(unsigned long))address)(getauxval(AT_HWCAP));
    return address;
}
