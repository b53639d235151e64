#include "dump/base/bisect.h"
#include "tools/proc/symbols/lookup.h"

#include "dump/symbols/symbol_rank.h"

static size_t count_below(struct lookups all, uint64_t address) {
    return COUNT_WHILE(i, all.count, all.items[i].address < address);
}

struct lookups lookups_within(struct lookups all, uint64_t start, uint64_t limit) {
    size_t first = count_below(all, start);
    return (struct lookups){all.items + first, limit > start ? count_below(all, limit) - first : 0};
}

static bool is_better(const GElf_Sym *entry, const char *name, const struct lookup *lookup) {
    if (!lookup->symbol)
        return true;
    if (entry->st_size != lookup->symbol_entry.st_size)
        return entry->st_size < lookup->symbol_entry.st_size;
    return symbol_rank(entry, name) > symbol_rank(&lookup->symbol_entry, lookup->symbol);
}

void lookup_symbols(struct lookups lookups, const struct object_file *file, Elf_Scn *table) {
    for (struct symbol_walk walk = {.elf = file->elf, .table = table}; symbol_walk_next(&walk);) {
        GElf_Sym entry = walk.entry;
        int type = GELF_ST_TYPE(entry.st_info);
        if ((type != STT_FUNC && type != STT_GNU_IFUNC) || entry.st_shndx == SHN_UNDEF)
            continue;
        struct lookups inside =
            lookups_within(lookups, entry.st_value, entry.st_value + entry.st_size);
        const char *name = inside.count ? symbol_walk_name(&walk) : "";
        if (!name[0])
            continue;
        ARRAY_EACH (lookup, inside) {
            if (is_better(&entry, name, lookup)) {
                lookup->symbol = name;
                lookup->symbol_entry = entry;
            }
        }
    }
}
