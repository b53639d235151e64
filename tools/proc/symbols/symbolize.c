#include "tools/proc/symbols/symbolize.h"

#include "dump/profile/address_name.h"
#include "dump/profile/heap_profile.h"
#include "dump/profile/kinds.h"
#include "tools/base/key_table.h"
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

// What was found for one address.
struct known_address {
    uint32_t location; // in the symbolizer's profile
    bool has_symbol, has_lines;
};

// One file, in every profile that ran it.
struct module {
    const char *path, *build_id;
    struct module_files files;
    struct object_file packed_symbols; // from the binary's .gnu_debugdata
    struct dwarf_file debug;
    bool has_tried_dwarf, has_dwarf, has_told_of_split_files;
    struct key_table addresses; // each with the name that it came with
    ARRAY(struct known_address) known;
    struct lookups lookups; // of the profile in hand
    size_t wanted;          // those, with the ones that turned out not to fit the file
};

struct symbolizer {
    struct finder finder;
    struct profile *found; // holds the names and lines of all modules, and their paths
    struct key_table module_keys;
    ARRAY(struct module *) modules;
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
    profile_text name = profile_intern(profile, bare);
    free(bare);
    struct profile_function function = {.name = name, .system_name = name};
    struct profile_line line = {.function = profile_add_function(profile, function)};
    location_of(lookup)->lines = profile_add_lines(profile, &line, 1);
}

// Names only the locations that have no name yet.
static void add_names_from(struct lookups lookups, const struct object_file *file, Elf_Scn *table) {
    lookup_symbols(lookups, file, table);
    ARRAY_EACH (lookup, lookups)
        if (lookup->symbol && !location_is_named(lookup->profile, location_of(lookup)))
            give_name(lookup);
}

static void add_names(struct module *module, struct lookups lookups) {
    const struct object_file *binary = &module->files.binary, *debug = &module->files.debug;
    Elf_Scn *full_table = object_file_section(binary, SHT_SYMTAB);
    if (full_table) {
        add_names_from(lookups, binary, full_table);
        return;
    }
    // Exported names come first, since they are all that a dump on a bare machine has.
    add_names_from(lookups, binary, object_file_section(binary, SHT_DYNSYM));
    add_names_from(lookups, debug, object_file_section(debug, SHT_SYMTAB));
    if (module->packed_symbols.elf || object_file_open_debugdata(binary, &module->packed_symbols))
        add_names_from(lookups, &module->packed_symbols,
                       object_file_section(&module->packed_symbols, SHT_SYMTAB));
}

static struct object_file *richest_file(struct module *module) {
    return module->files.debug.elf ? &module->files.debug : &module->files.binary;
}

static void add_lines(struct module *module, struct finder *finder, struct lookups lookups) {
    struct object_file *file = richest_file(module);
    const char *name = basename(module->path);
    if (!module->has_tried_dwarf) {
        module->has_dwarf = dwarf_file_open(&module->debug, finder, file);
        if (module->debug.problem)
            say("%s: no lines: %s %s", name, file->path, module->debug.problem);
    }
    module->has_tried_dwarf = true;
    if (!module->has_dwarf || !lookup_lines(lookups, file, module->debug.dwarf, name) ||
        module->has_told_of_split_files)
        return;
    say("%s: inlined functions are missing, as not all of its .dwo files could be read", name);
    module->has_told_of_split_files = true;
}

static struct profile_span copy_lines(struct profile *to, const struct profile *from,
                                      struct profile_span lines) {
    struct profile_span copy = {to->lines.count, lines.count};
    for (uint32_t i = lines.first; i < lines.first + lines.count; i++) {
        struct profile_line line = from->lines.items[i];
        struct profile_function function = from->functions.items[line.function];
        function.name = profile_intern(to, profile_string(from, function.name));
        function.system_name = profile_intern(to, profile_string(from, function.system_name));
        function.file = profile_intern(to, profile_string(from, function.file));
        line.function = profile_add_function(to, function);
        *APPEND(to->lines) = line;
    }
    return copy;
}

// Returns the number of what is known of a lookup's address. A new one is added to `fresh`.
static uint32_t number_address(struct symbolizer *symbolizer, struct module *module,
                               const struct lookup *lookup, struct lookups *fresh) {
    struct profile *found = symbolizer->found;
    struct profile_span lines = {0};
    if (location_is_named(lookup->profile, location_of(lookup))) // and not merely by its address
        lines = copy_lines(found, lookup->profile, location_of(lookup)->lines);
    const uint64_t key[] = {lookup->address, lines.count,
                            lines.count ? found->lines.items[lines.first + lines.count - 1].function
                                        : 0};
    uint32_t number = key_table_add(&module->addresses, key, sizeof key);
    if (number < module->known.count) {
        found->lines.count -= lines.count;
        return number;
    }
    uint32_t location = profile_add_location(
        found, (struct profile_location){.mapping = PROFILE_NONE, .lines = lines});
    APPEND(module->known)->location = location;
    fresh->items[fresh->count++] =
        (struct lookup){.address = lookup->address, .profile = found, .location = location};
    return number;
}

// The flags tell pprof to leave the mapping alone.
static void apply_known(const struct symbolizer *symbolizer, const struct module *module,
                        const struct known_address *known, struct lookup *lookup) {
    if (!known->has_symbol && !known->has_lines)
        return;
    const struct profile *found = symbolizer->found;
    struct profile_mapping *mapping = mapping_of(lookup);
    location_of(lookup)->lines =
        copy_lines(lookup->profile, found, found->locations.items[known->location].lines);
    lookup->has_lines = known->has_lines;
    mapping->has_functions = true;
    if (known->has_lines)
        mapping->has_files = mapping->has_lines = mapping->has_inline_frames = true;
    if (!module->build_id[0])
        profile_add_fact_once(lookup->profile, FACT_WARNING, UNCHECKED_WARNING);
}

// The files are read only for addresses that are new.
static void look_up(struct symbolizer *symbolizer, struct module *module) {
    size_t count = module->lookups.count, first_fresh = module->known.count;
    uint32_t *numbers = calloc(count + 1, sizeof *numbers);
    struct lookups fresh = {calloc(count + 1, sizeof *fresh.items), 0};
    for (size_t i = 0; i < count; i++)
        numbers[i] = number_address(symbolizer, module, &module->lookups.items[i], &fresh);
    if (fresh.count)
        add_names(module, fresh);
    if (fresh.count && symbolizer->finder.options->wants_lines)
        add_lines(module, &symbolizer->finder, fresh);
    for (size_t i = 0; i < fresh.count; i++) {
        module->known.items[first_fresh + i].has_symbol = fresh.items[i].symbol;
        module->known.items[first_fresh + i].has_lines = fresh.items[i].has_lines;
    }
    for (size_t i = 0; i < count; i++)
        apply_known(symbolizer, module, &module->known.items[numbers[i]],
                    &module->lookups.items[i]);
    free(fresh.items);
    free(numbers);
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

static struct module *module_for(struct symbolizer *symbolizer, const struct lookup *lookup) {
    const struct profile_mapping *mapping = mapping_of(lookup);
    const struct symbolize_options *options = symbolizer->finder.options;
    struct profile *found = symbolizer->found;
    bool wants_only_packed = mapping->has_functions && !is_thorough(options);
    const uint32_t key[] = {
        profile_intern(found, profile_string(lookup->profile, mapping->file)),
        profile_intern(found, profile_string(lookup->profile, mapping->build_id)),
        wants_only_packed};
    struct module **known = KEYED_ITEM(symbolizer->module_keys, symbolizer->modules, key);
    if (*known)
        return *known;
    struct module *module = *known = malloc(sizeof *module);
    *module = (struct module){.path = profile_string(found, key[0]),
                              .build_id = profile_string(found, key[1])};
    if (options->wants_lines)
        progress_show("looking for %s", basename(module->path));
    module->files = wants_only_packed
                        ? open_if_packed(module, options->root)
                        : finder_open_module(&symbolizer->finder, module->path, module->build_id);
    return module;
}

struct symbolizer *symbolizer_new(const struct symbolize_options *options) {
    struct symbolizer *symbolizer = malloc(sizeof *symbolizer);
    *symbolizer = (struct symbolizer){.finder.options = options, .found = profile_new()};
    return symbolizer;
}

void symbolizer_apply(struct symbolizer *symbolizer, struct profile *profile) {
    const struct symbolize_options *options = symbolizer->finder.options;
    ARRAY(struct lookup) all = {0};
    for (uint32_t location = 0; location < profile->locations.count; location++)
        if (is_wanted(profile, &profile->locations.items[location], options))
            *APPEND(all) = (struct lookup){.profile = profile, .location = location};
    SORT(all, by_module_then_mapping);
    for (size_t first = 0, end = 0; first < all.count; first = end) {
        while (end < all.count && compare_modules(&all.items[first], &all.items[end]) == 0)
            end++;
        struct module *module = module_for(symbolizer, &all.items[first]);
        module->wanted = end - first;
        module->lookups = (struct lookups){all.items + first, end - first};
        place_lookups(module);
        look_up(symbolizer, module);
        if (options->explains && !module->debug.problem)
            explain(module);
    }
    if (is_thorough(options))
        progress_clear();
    free(all.items);
}

void symbolizer_free(struct symbolizer *symbolizer) {
    if (!symbolizer)
        return;
    if (symbolizer->finder.debuginfod_error)
        say("gave up on the servers in DEBUGINFOD_URLS: %s",
            strerror(symbolizer->finder.debuginfod_error));
    ARRAY_EACH (each, symbolizer->modules) {
        struct module *module = *each;
        dwarf_file_close(&module->debug);
        object_file_close(&module->packed_symbols);
        module_files_close(&module->files);
        key_table_end(&module->addresses);
        free(module->known.items);
        free(module);
    }
    finder_end(&symbolizer->finder);
    profile_free(symbolizer->found);
    key_table_end(&symbolizer->module_keys);
    free(symbolizer->modules.items);
    free(symbolizer);
}

void symbolize(struct profile *profile, const struct symbolize_options *options) {
    struct symbolizer *symbolizer = symbolizer_new(options);
    symbolizer_apply(symbolizer, profile);
    symbolizer_free(symbolizer);
}
