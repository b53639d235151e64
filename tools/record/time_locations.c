#include "tools/record/recording.h"

#include "dump/profile/address_name.h"
#include "dump/symbols/perf_map.h"
#include "tools/proc/symbols/lookup.h"
#include "tools/proc/symbols/symbolize.h"

#include <stdlib.h>

static const struct time_sums_module *module_at(const struct time_sums *sums, uint32_t number) {
    return key_table_get(&sums->modules, number);
}

static const struct time_sums_location *location_at(const struct time_sums *sums, uint32_t number) {
    return key_table_get(&sums->locations, number);
}

// NULL for a frame that is no code.
static const struct time_sums_module *module_of(const struct time_sums *sums, uint32_t location) {
    uint32_t module = location_at(sums, location)->module;
    return module == PROFILE_NONE ? NULL : module_at(sums, module);
}

static void set_name(struct profile *profile, uint32_t location, const char *name, size_t length) {
    char *bare = strndup(name, length);
    profile_text text = profile_intern(profile, bare);
    free(bare);
    struct profile_line line = {
        .function = profile_add_function(profile, (struct profile_function){text, text, 0, 0})};
    profile->locations.items[location].lines = profile_add_lines(profile, &line, 1);
}

// Returns the mapping of each module, or NULL.
static uint32_t *add_mappings(const struct time_sums *sums, const char *program,
                              struct profile *profile) {
    uint32_t *mappings = calloc(sums->modules.keys.count + 1, sizeof *mappings);
    for (int wants_program = 1; wants_program >= 0; wants_program--)
        for (uint32_t i = 0; i < sums->modules.keys.count; i++) {
            const struct time_sums_module *module = module_at(sums, i);
            const struct code_file *file = module->file;
            if (!file)
                mappings[i] = PROFILE_NONE;
            else if ((strcmp(basename(file->path), program) == 0) == wants_program)
                mappings[i] = profile_add_mapping(
                    profile, (struct profile_mapping){
                                 .start = module->start,
                                 .limit = module->limit,
                                 .file_offset = module->file_offset,
                                 .file = profile_intern(profile, file->path),
                                 .build_id = profile_intern(profile, file->object.build_id),
                                 // Without a build id, no other file can be shown to be this one.
                                 .has_functions = !file->object.build_id[0],
                             });
        }
    return mappings;
}

static int by_file_then_address(const void *left, const void *right, void *sums) {
    const struct lookup *a = left, *b = right;
    uintptr_t of_a = (uintptr_t)module_of(sums, a->location)->file,
              of_b = (uintptr_t)module_of(sums, b->location)->file;
    if (of_a != of_b)
        return of_a < of_b ? -1 : 1;
    return (a->address > b->address) - (a->address < b->address);
}

// The files have been open since they were first needed, so this works for a process that has
// ended, is in a container or has had its files replaced.
static void name_from_open_files(const struct time_sums *sums, struct profile *profile) {
    struct lookup *all = calloc(sums->locations.keys.count + 1, sizeof *all);
    size_t count = 0;
    for (uint32_t i = 0; i < sums->locations.keys.count; i++) {
        const struct time_sums_module *module = module_of(sums, i);
        if (module && module->is_placed)
            all[count++] = (struct lookup){
                .address = location_at(sums, i)->address - module->load_bias, .location = i};
    }
    if (count)
        qsort_r(all, count, sizeof *all, by_file_then_address, (void *)sums);
    for (size_t first = 0, end = 0; first < count; first = end) {
        const struct code_file *file = module_of(sums, all[first].location)->file;
        while (end < count && module_of(sums, all[end].location)->file == file)
            end++;
        lookup_symbols((struct lookups){all + first, end - first}, &file->object,
                       code_file_symbol_table(file));
    }
    for (size_t i = 0; i < count; i++)
        if (all[i].symbol)
            set_name(profile, all[i].location, all[i].symbol,
                     strcspn(all[i].symbol, "@")); // less its version
    free(all);
}

// Each process has a perf map of its own, so its addresses are named in a profile of their own.
static void name_generated_code(const struct time_sums *sums, uint32_t module,
                                struct profile *profile) {
    struct profile *own = profile_new();
    for (uint32_t i = 0; i < sums->locations.keys.count; i++)
        if (location_at(sums, i)->module == module)
            profile_add_location(own, profile->locations.items[i]);
    struct process_stamp process = module_at(sums, module)->process;
    struct proc_folder folder;
    if (proc_find_folder((pid_t)process.pid, &folder) == 0)
        perf_map_name_locations(own, folder.path, process.started_ns);
    else
        perf_map_name_for_ended(own, process.pid, process.started_ns);
    for (uint32_t i = 0, next = 0; i < sums->locations.keys.count; i++) {
        if (location_at(sums, i)->module != module)
            continue;
        struct profile_span lines = own->locations.items[next++].lines;
        if (lines.count)
            set_name(profile, i,
                     profile_string(
                         own, own->functions.items[own->lines.items[lines.first].function].name),
                     SIZE_MAX);
    }
    profile_free(own);
}

// Samples fall all over a function. Named each for its own address, they would make many small
// rows and no large one.
static void name_for_function_starts(const struct time_sums *sums, struct profile *profile) {
    for (uint32_t i = 0; i < sums->locations.keys.count; i++) {
        const struct time_sums_module *module = module_of(sums, i);
        struct profile_location start = profile->locations.items[i];
        struct address_range function;
        char name[ADDRESS_NAME_BYTES];
        if (start.lines.count || !module || !module->is_placed ||
            !code_file_function(module->file, start.address - module->load_bias, &function))
            continue;
        start.address = function.start + module->load_bias;
        set_name(profile, i, address_name(profile, &start, name), sizeof name);
    }
}

void time_sums_add_locations(const struct time_sums *sums, const char *program,
                             struct profile *profile) {
    uint32_t *mappings = add_mappings(sums, program, profile);
    for (uint32_t i = 0; i < sums->locations.keys.count; i++) {
        const struct time_sums_location *location = location_at(sums, i);
        bool is_code = location->module != PROFILE_NONE;
        profile_add_location(profile,
                             (struct profile_location){
                                 .address = location->address,
                                 .mapping = is_code ? mappings[location->module] : PROFILE_NONE});
        if (!is_code)
            set_name(profile, i, string_table_get(&sums->texts, location->name), SIZE_MAX);
    }
    free(mappings);
    name_from_open_files(sums, profile);
    symbolize(profile, &(struct symbolize_options){0}); // adds what separate debug files know
    name_for_function_starts(sums, profile);
    for (uint32_t module = 0; module < sums->modules.keys.count; module++)
        if (!module_at(sums, module)->file)
            name_generated_code(sums, module, profile);
    // Or else `go tool pprof` would take names from any file that has the path.
    ARRAY_EACH (mapping, profile->mappings)
        mapping->has_functions = true;
}
