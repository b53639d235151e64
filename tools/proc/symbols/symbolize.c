#include "tools/proc/symbols/symbolize.h"

#include "dump/profile/address_name.h"
#include "dump/profile/heap_profile.h"
#include "dump/profile/kinds.h"
#include "tools/base/memory.h"
#include "tools/base/message.h"
#include "tools/base/progress.h"
#include "tools/proc/symbols/dwarf_file.h"
#include "tools/proc/symbols/lookup.h"
#include "tools/proc/symbols/packed_sections.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define UNCHECKED_WARNING                                                                  \
    "the profile holds no build ids to check binaries by: names and lines taken from one " \
    "are right only if it is the build that ran"

// A signal handler's stack has addresses that follow no call, so a few such are no sign of a
// rebuild.
enum { ADDRESSES_FOR_EACH_ODD_ONE = 8 };

// One file, in every profile that ran it.
struct module {
    const char *path, *build_id;
    struct module_files files;
    struct object_file packed_symbols; // from the binary's .gnu_debugdata
    struct lookups lookups;
    size_t wanted;              // lookups, with those that turned out not to fit the file
    const char *no_lines_cause; // if the file has DWARF and that could not be used
};

static struct profile_location *location_of(const struct lookup *lookup) {
    return &lookup->profile->locations.items[lookup->location];
}

static struct profile_mapping *mapping_of(const struct lookup *lookup) {
    return &lookup->profile->mappings.items[location_of(lookup)->mapping];
}

static bool is_thorough(const struct symbolize_options *options) {
    return options->wants_lines || options->debug_dirs.count;
}

static bool is_wanted(const struct profile *profile, const struct profile_location *location,
                      const struct symbolize_options *options) {
    if (location->mapping == PROFILE_NONE)
        return false;
    const struct profile_mapping *mapping = &profile->mappings.items[location->mapping];
    if (location->address < mapping->start || location->address >= mapping->limit)
        return false;
    if (!location_is_named(profile, location))
        return !mapping->has_functions || mapping->build_id || is_thorough(options);
    return options->wants_lines && location->lines.count == 1 &&
           profile->lines.items[location->lines.first].number == 0;
}

static int compare_texts(const struct lookup *a, profile_text in_a, const struct lookup *b,
                         profile_text in_b) {
    return strcmp(profile_string(a->profile, in_a), profile_string(b->profile, in_b));
}

static int compare_modules(const struct lookup *a, const struct lookup *b) {
    const struct profile_mapping *of_a = mapping_of(a), *of_b = mapping_of(b);
    if (of_a == of_b)
        return 0;
    int order = compare_texts(a, of_a->file, b, of_b->file);
    return order ? order : compare_texts(a, of_a->build_id, b, of_b->build_id);
}

static int by_module_then_mapping(const void *a, const void *b) {
    uintptr_t of_a = (uintptr_t)mapping_of(a), of_b = (uintptr_t)mapping_of(b);
    int order = compare_modules(a, b);
    return order ? order : (of_a > of_b) - (of_a < of_b);
}

static int by_address(const void *a, const void *b) {
    uint64_t of_a = ((const struct lookup *)a)->address, of_b = ((const struct lookup *)b)->address;
    return (of_a > of_b) - (of_a < of_b);
}

// Only a heap profile's addresses are all return addresses, less one.
static bool holds_only_calls(const struct profile *profile) {
    return profile->types.count && kind_of(profile, 0).family == FAMILY_HEAP;
}

// Converts one mapping's addresses to the file's own, and appends those that fit the file to the
// module's lookups. Without a build id, a rebuilt binary shows by having its calls elsewhere.
static void place_mapping(struct module *module, struct lookups of_mapping) {
    const struct module_files *files = &module->files;
    const struct object_file *file = files->binary.elf ? &files->binary : &files->debug;
    bool is_same_build = module->build_id[0] != '\0';
    bool checks_calls = !is_same_build && holds_only_calls(of_mapping.items->profile);
    uint64_t bias;
    if (!object_file_load_bias(file, mapping_of(of_mapping.items), is_same_build, &bias))
        return;
    size_t count = module->lookups.count, odd_count = 0;
    ARRAY_EACH (lookup, of_mapping) {
        lookup->address = location_of(lookup)->address - bias;
        if (checks_calls && !object_file_call_ends_at(file, lookup->address))
            odd_count++;
        else
            module->lookups.items[count++] = *lookup;
    }
    if (odd_count * ADDRESSES_FOR_EACH_ODD_ONE <= of_mapping.count)
        module->lookups.count = count;
}

static void place_lookups(struct module *module) {
    struct lookup *all = module->lookups.items;
    module->lookups.count = 0;
    if (!module->files.binary.elf && !module->files.debug.elf)
        return;
    for (size_t first = 0, end = 0; first < module->wanted; first = end) {
        while (end < module->wanted && mapping_of(&all[end]) == mapping_of(&all[first]))
            end++;
        place_mapping(module, (struct lookups){all + first, end - first});
    }
    module->files.saw_other_build |= module->lookups.count == 0;
    qsort(all, module->lookups.count, sizeof *all, by_address);
}

static void give_name(const struct lookup *lookup) {
    struct profile *profile = lookup->profile;
    // A full symbol table spells versions out, as in "memcpy@GLIBC_2.2.5".
    char *bare = strndup(lookup->symbol, strcspn(lookup->symbol, "@"));
    profile->out_of_memory |= !bare;
    profile_text name = bare ? profile_intern(profile, bare) : 0;
    free(bare);
    struct profile_function function = {.name = name, .system_name = name};
    struct profile_line line = {.function = profile_add_function(profile, function)};
    if (!profile->out_of_memory)
        location_of(lookup)->lines = profile_add_lines(profile, &line, 1);
}

// Names only the locations that have no name yet.
static void add_names_from(struct lookups lookups, const struct object_file *file, Elf_Scn *table) {
    lookup_symbols(lookups, file, table);
    ARRAY_EACH (lookup, lookups)
        if (lookup->symbol && !location_is_named(lookup->profile, location_of(lookup)))
            give_name(lookup);
}

static void add_names(struct module *module) {
    const struct object_file *binary = &module->files.binary, *debug = &module->files.debug;
    Elf_Scn *full_table = object_file_section(binary, SHT_SYMTAB);
    if (full_table) {
        add_names_from(module->lookups, binary, full_table);
        return;
    }
    // Exported names come first, since they are all that a dump on a bare machine has.
    add_names_from(module->lookups, binary, object_file_section(binary, SHT_DYNSYM));
    add_names_from(module->lookups, debug, object_file_section(debug, SHT_SYMTAB));
    if (object_file_open_debugdata(binary, &module->packed_symbols))
        add_names_from(module->lookups, &module->packed_symbols,
                       object_file_section(&module->packed_symbols, SHT_SYMTAB));
}

static struct object_file *richest_file(struct module *module) {
    return module->files.debug.elf ? &module->files.debug : &module->files.binary;
}

static void add_lines(struct module *module, struct finder *finder) {
    struct object_file *file = richest_file(module);
    struct dwarf_file debug;
    if (!dwarf_file_open(&debug, finder, file))
        module->no_lines_cause = debug.problem ? debug.problem : module->no_lines_cause;
    else if (lookup_lines(module->lookups, file, debug.dwarf, basename(module->path)))
        say("%s: inlined functions are missing, as not all of its .dwo files could be read",
            basename(module->path));
    dwarf_file_close(&debug);
}

// The flags tell pprof to leave the mapping alone.
static void mark_mappings(const struct module *module) {
    ARRAY_EACH (lookup, module->lookups) {
        if (!lookup->symbol && !lookup->has_lines)
            continue;
        struct profile_mapping *mapping = mapping_of(lookup);
        mapping->has_functions = true;
        if (lookup->has_lines)
            mapping->has_files = mapping->has_lines = mapping->has_inline_frames = true;
        if (!module->build_id[0])
            profile_add_fact_once(lookup->profile, FACT_WARNING, UNCHECKED_WARNING);
    }
}

static void explain(struct module *module) {
    size_t named = 0, with_lines = 0;
    ARRAY_EACH (lookup, module->lookups) {
        named += location_is_named(lookup->profile, location_of(lookup));
        with_lines += lookup->has_lines;
    }
    const char *name = basename(module->path), *source = richest_file(module)->path;
    const char *build_id = module->build_id[0] ? module->build_id : "unknown";
    if (with_lines)
        say("%s: lines for %zu of %zu addresses, from %s", name, with_lines, module->wanted,
            source);
    else if (module->lookups.count)
        say("%s: no lines, and names for %zu of %zu addresses: no debug information for build %s",
            name, named, module->wanted, build_id);
    else
        say("%s: %s build %s", name,
            module->files.saw_other_build ? "the file here is another build than the one that ran,"
                                          : "found no file of",
            build_id);
}

// Whoever wrote the profile has been through the file's ordinary symbol tables. That leaves the
// packed one, which a process does not unpack for its own dump.
static struct module_files open_if_packed(const struct module *module, const char *root) {
    struct module_files files = {0};
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s%s", root ? root : "", module->path);
    if (object_file_open(&files.binary, path) &&
        (strcmp(files.binary.build_id, module->build_id) != 0 ||
         !object_file_named_section(&files.binary, ".gnu_debugdata")))
        object_file_close(&files.binary);
    return files;
}

static void symbolize_module(struct finder *finder, struct lookups lookups) {
    const struct profile *profile = lookups.items->profile;
    struct module module = {
        .path = profile_string(profile, mapping_of(lookups.items)->file),
        .build_id = profile_string(profile, mapping_of(lookups.items)->build_id),
        .lookups = lookups,
        .wanted = lookups.count,
    };
    if (finder->options->wants_lines)
        progress_show("looking for %s", basename(module.path));
    module.files = mapping_of(lookups.items)->has_functions && !is_thorough(finder->options)
                       ? open_if_packed(&module, finder->options->root)
                       : finder_open_module(finder, module.path, module.build_id);
    place_lookups(&module);
    if (module.lookups.count) {
        add_names(&module);
        if (finder->options->wants_lines)
            add_lines(&module, finder);
        mark_mappings(&module);
    }
    if (module.no_lines_cause)
        say("%s: no lines: %s %s", basename(module.path), richest_file(&module)->path,
            module.no_lines_cause);
    else if (finder->options->explains)
        explain(&module);
    object_file_close(&module.packed_symbols);
    module_files_close(&module.files);
}

void symbolize(struct profile *const *profiles, size_t count,
               const struct symbolize_options *options) {
    ARRAY(struct lookup) all = {0};
    for (size_t i = 0; i < count; i++) {
        for (uint32_t location = 0; location < profiles[i]->locations.count; location++) {
            if (!is_wanted(profiles[i], &profiles[i]->locations.items[location], options))
                continue;
            struct lookup *lookup = APPEND(all);
            if (lookup)
                *lookup = (struct lookup){.profile = profiles[i], .location = location};
            profiles[i]->out_of_memory |= !lookup;
        }
    }
    if (all.count)
        qsort(all.items, all.count, sizeof *all.items, by_module_then_mapping);
    struct finder finder = {.options = options};
    for (size_t first = 0, end = 0; first < all.count; first = end) {
        while (end < all.count && compare_modules(&all.items[first], &all.items[end]) == 0)
            end++;
        symbolize_module(&finder, (struct lookups){all.items + first, end - first});
    }
    if (is_thorough(options))
        progress_clear();
    if (finder.debuginfod_error)
        say("gave up on the servers in DEBUGINFOD_URLS: %s", strerror(finder.debuginfod_error));
    finder_end(&finder);
    free(all.items);
}
