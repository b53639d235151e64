#include "dump/symbols/symbols.h"

#include "dump/symbols/elf_memory.h"
#include "dump/symbols/sorted_places.h"
#include "dump/symbols/symbol_rank.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SYMBOLS_PER_READ = 2048, FIRST_NAME_READ = 256, LONGEST_NAME = 64 << 10 };

// The best symbol so far for one place.
struct candidate {
    unsigned rank; // 0 for none
    uint64_t size, name_offset, name_limit;
};

// One mapping's file.
struct module {
    const struct profile_mapping *mapping;
    const struct loaded_file *loaded;
    const char *path, *build_id;
};

static unsigned rank_of(const struct elf_file *file, const Elf64_Sym *symbol,
                        uint64_t name_offset) {
    char start[2] = {'_', '_'};
    elf_file_read(file, name_offset, start, sizeof start);
    return symbol_rank(symbol, start);
}

static void offer(const struct elf_file *file, const Elf64_Sym *symbol, const Elf64_Shdr *names,
                  struct places places, struct candidate *candidates) {
    unsigned type = ELF64_ST_TYPE(symbol->st_info), rank = 0;
    if ((type != STT_FUNC && type != STT_GNU_IFUNC) || symbol->st_shndx == SHN_UNDEF ||
        symbol->st_name == 0 || symbol->st_name >= names->sh_size)
        return;
    uint64_t name_offset = names->sh_offset + symbol->st_name;
    for (size_t i = places_first_from(places, symbol->st_value);
         i < places.count && places.items[i].address - symbol->st_value < symbol->st_size; i++) {
        struct candidate *best = &candidates[i];
        rank = rank ? rank : rank_of(file, symbol, name_offset);
        if (best->rank &&
            (best->size < symbol->st_size || (best->size == symbol->st_size && best->rank >= rank)))
            continue;
        best->rank = rank;
        best->size = symbol->st_size;
        best->name_offset = name_offset;
        best->name_limit = names->sh_offset + names->sh_size;
    }
}

static bool search_tables(const struct elf_file *file, struct places places,
                          struct candidate *candidates) {
    Elf64_Sym *symbols = calloc(SYMBOLS_PER_READ, sizeof *symbols);
    for (size_t i = 0; symbols && i < file->section_count; i++) {
        const Elf64_Shdr *table = &file->sections[i];
        if ((table->sh_type != SHT_SYMTAB && table->sh_type != SHT_DYNSYM) ||
            table->sh_link >= file->section_count)
            continue;
        for (uint64_t done = 0, total = table->sh_size / sizeof *symbols; done < total;) {
            size_t batch = total - done < SYMBOLS_PER_READ ? total - done : SYMBOLS_PER_READ;
            if (!elf_file_read(file, table->sh_offset + done * sizeof *symbols, symbols,
                               batch * sizeof *symbols))
                break;
            for (size_t each = 0; each < batch; each++)
                offer(file, &symbols[each], &file->sections[table->sh_link], places, candidates);
            done += batch;
        }
    }
    bool had_memory = symbols != NULL;
    free(symbols);
    return had_memory;
}

static bool read_name(const struct elf_file *file, const struct candidate *best, char *name) {
    for (size_t tried = FIRST_NAME_READ; tried <= LONGEST_NAME; tried *= 4) {
        uint64_t left = best->name_limit - best->name_offset;
        size_t size = left < tried ? left : tried;
        if (!elf_file_read(file, best->name_offset, name, size))
            return false;
        if (memchr(name, '\0', size)) {
            name[strcspn(name, "@")] = '\0'; // a symbol version is no part of the name
            return name[0];
        }
    }
    return false;
}

static bool open_at(struct elf_file *file, const char *path, const struct module *module) {
    return elf_file_open(file, path, module->build_id, module->loaded);
}

static bool open_under_root(struct elf_file *file, const struct module *module,
                            const char *process) {
    char *path;
    if (asprintf(&path, "%s/root%s", process, module->path) < 0)
        return false;
    bool is_open = open_at(file, path, module);
    free(path);
    return is_open;
}

// The kernel's link to whichever file is mapped there now. A thread's folder has no such links.
static void link_to_mapping(char link[PROC_PATH_BYTES], const struct module *module,
                            const char *process) {
    bool is_of_thread = strstr(process, "/thread-self") || strstr(process, "/task/");
    snprintf(link, PROC_PATH_BYTES, "%s%s/map_files/%" PRIx64 "-%" PRIx64, process,
             is_of_thread ? "/../.." : "", module->mapping->start, module->mapping->limit);
}

// These two links reach a file that has been replaced or deleted. The second needs privileges.
static bool open_by_link(struct elf_file *file, const struct module *module, const char *process) {
    char link[PROC_PATH_BYTES];
    snprintf(link, sizeof link, "%s/exe", process);
    if (module->loaded->is_program && open_at(file, link, module))
        return true;
    link_to_mapping(link, module, process);
    return open_at(file, link, module);
}

// For a library with no build id: whether the file mapped there has its path, and no other file
// in the profile was ever there.
static bool is_still_loaded(const struct profile *profile, const struct module *module,
                            const char *process) {
    ARRAY_EACH (other, profile->mappings)
        if (other != module->mapping && other->start < module->mapping->limit &&
            module->mapping->start < other->limit)
            return false;
    static const char DELETED[] = " (deleted)";
    size_t length = strlen(module->path);
    char link[PROC_PATH_BYTES], *target = calloc(length + sizeof DELETED + 1, 1);
    link_to_mapping(link, module, process);
    bool is_same = target && readlink(link, target, length + sizeof DELETED) > 0 &&
                   strncmp(target, module->path, length) == 0 &&
                   strcmp(target + length, DELETED) == 0;
    free(target);
    return is_same;
}

static bool open_module(struct elf_file *file, const struct profile *profile,
                        const struct module *module, const char *process) {
    if (!process)
        return open_at(file, module->path, module);
    return open_under_root(file, module, process) || open_by_link(file, module, process) ||
           open_at(file, module->path, module) ||
           ((module->build_id[0] || is_still_loaded(profile, module, process)) &&
            elf_memory_open(file, process, module->build_id, module->loaded->load_bias));
}

static void name_in_file(const struct elf_file *file, struct places places,
                         struct profile *profile) {
    char *name = malloc(LONGEST_NAME);
    struct candidate *candidates = calloc(places.count, sizeof *candidates);
    if (name && candidates && search_tables(file, places, candidates)) {
        struct profile_location *locations = profile->locations.items;
        for (size_t i = 0; i < places.count; i++) {
            const struct candidate *best = &candidates[i];
            if (i > 0 && best->rank && best->name_offset == best[-1].name_offset)
                locations[places.items[i].location].lines =
                    locations[places.items[i - 1].location].lines;
            else if (best->rank && read_name(file, best, name))
                place_set_name(profile, &places.items[i], name);
        }
    } else {
        profile->out_of_memory = true;
    }
    free(candidates);
    free(name);
}

void symbols_name_locations(struct profile *profile, const struct loaded_file *files,
                            const struct symbol_search *search) {
    struct places all = places_unnamed(profile, files);
    for (size_t first = 0, end = 0; first < all.count; first = end) {
        uint32_t index = all.items[first].mapping;
        while (end < all.count && all.items[end].mapping == index)
            end++;
        const struct profile_mapping *mapping = &profile->mappings.items[index];
        struct module module = {mapping, &files[index], profile_string(profile, mapping->file),
                                profile_string(profile, mapping->build_id)};
        struct elf_file file;
        if (open_module(&file, profile, &module, search->process)) {
            name_in_file(&file, (struct places){all.items + first, end - first}, profile);
            elf_file_close(&file);
        }
    }
    free(all.items);
}
