#include "dump/ledger/snapshot_locations.h"

#include "dump/profile/heap_profile.h"
#include "dump/symbols/perf_map.h"

#include <stdlib.h>

// has_functions is set even where names are missing, or `go tool pprof` would take them from
// whatever file has that path, without a look at its build id.
static uint32_t add_mapping(const struct snapshot *snapshot, const struct snapshot_module *module,
                            struct profile *profile) {
    return profile_add_mapping(
        profile, (struct profile_mapping){
                     .start = module->start,
                     .limit = module->limit,
                     .file_offset = module->file_offset,
                     .file = profile_intern(profile, snapshot->text.items + module->path),
                     .build_id = profile_intern(profile, module->build_id),
                     .has_functions = true,
                 });
}

// Fills `mappings`, by module number, and `files`, by mapping. pprof wants the program first.
static void add_mappings(const struct snapshot *snapshot, struct profile *profile,
                         uint32_t *mappings, struct loaded_file *files) {
    mappings[0] = PROFILE_NONE;
    for (int wants_program = 1; wants_program >= 0; wants_program--) {
        for (size_t i = 0; i < snapshot->modules.count; i++) {
            const struct snapshot_module *module = &snapshot->modules.items[i];
            if (module->is_program != wants_program)
                continue;
            mappings[i + 1] = add_mapping(snapshot, module, profile);
            *files++ = (struct loaded_file){module->load_bias, module->inode, module->modified_ns,
                                            module->is_program};
        }
    }
}

static void name_location(struct profile *profile, uint32_t location, const char *name,
                          struct profile_function function, int64_t line_number) {
    function.name = function.system_name = profile_intern(profile, name);
    struct profile_line line = {.function = profile_add_function(profile, function),
                                .number = line_number};
    struct profile_span lines = profile_add_lines(profile, &line, 1);
    if (!profile->out_of_memory)
        profile->locations.items[location].lines = lines;
}

// The library writes text frames for Python alone.
static void name_text_frames(const struct snapshot *snapshot, struct profile *profile) {
    if (!snapshot->text_frames.count)
        return;
    uint32_t mapping =
        profile_add_mapping(profile, (struct profile_mapping){
                                         .file = profile_intern(profile, MAPPING_PYTHON),
                                         .has_functions = true,
                                         .has_files = true,
                                         .has_lines = true,
                                     });
    ARRAY_EACH (frame, snapshot->text_frames) {
        struct profile_function function = {
            .file = profile_intern(profile, snapshot->text.items + frame->file),
            .start_line = frame->first_line,
        };
        name_location(profile, frame->frame, snapshot->text.items + frame->name, function,
                      frame->line);
        if (!profile->out_of_memory)
            profile->locations.items[frame->frame].mapping = mapping;
    }
}

void snapshot_add_locations(const struct snapshot *snapshot, const struct symbol_search *search,
                            struct profile *profile) {
    uint32_t *mappings = calloc(snapshot->modules.count + 1, sizeof *mappings);
    struct loaded_file *files = calloc(snapshot->modules.count + 1, sizeof *files);
    if (mappings && files) {
        add_mappings(snapshot, profile, mappings, files);
        ARRAY_EACH (frame, snapshot->frames)
            profile_add_location(profile,
                                 (struct profile_location){.address = frame->address,
                                                           .mapping = mappings[frame->module]});
        symbols_name_locations(profile, files, search);
        if (search->process)
            perf_map_name_locations(profile, search->process, snapshot->header.started_ns);
        name_location(profile, LEDGER_FRAME_CUT, FRAME_CUT, (struct profile_function){0}, 0);
        name_location(profile, LEDGER_FRAME_OVERFLOW, FRAME_OVERFLOW, (struct profile_function){0},
                      0);
        uint64_t pools = snapshot->header.python.pools_frame;
        if (pools >= LEDGER_FIRST_FRAME && pools < snapshot->frames.count)
            name_location(profile, pools, FRAME_PYTHON_POOLS, (struct profile_function){0}, 0);
        name_text_frames(snapshot, profile);
    } else {
        profile->out_of_memory = true;
    }
    free(mappings);
    free(files);
}

uint32_t snapshot_add_made_up_location(struct profile *profile, const char *name) {
    uint32_t location =
        profile_add_location(profile, (struct profile_location){.mapping = PROFILE_NONE});
    name_location(profile, location, name, (struct profile_function){0}, 0);
    return location;
}
