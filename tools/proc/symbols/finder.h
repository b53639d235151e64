// Finds the files of one build: where they were, in debug folders, or through debuginfod.
#pragma once

#include "tools/proc/symbols/object_file.h"
#include "tools/proc/symbols/symbolize.h"

struct indexed_file {
    char *path;
    char build_id[BUILD_ID_HEX_SIZE];
};

// Starts zeroed, but for its options.
struct finder {
    const struct symbolize_options *options;
    ARRAY(struct indexed_file) index; // what is under the user's debug folders, once it is needed
    bool is_indexed;
    struct debuginfod_client *debuginfod;
    int debuginfod_error; // why the servers were given up on, or 0
};

// Either file may be closed.
struct module_files {
    struct object_file binary; // has the code, and perhaps symbols and DWARF
    struct object_file debug;  // has what the binary was stripped of
    bool saw_other_build;
};

// `build_id` may be empty; the binary is then whichever has this path or name.
struct module_files finder_open_module(struct finder *finder, const char *path,
                                       const char *build_id);
void module_files_close(struct module_files *files);

// Opens the file into which dwz moved the DWARF that `user` shares with others.
bool finder_open_shared_dwarf(struct finder *finder, const struct object_file *user,
                              const char *name, const char *build_id, struct object_file *found);

void finder_end(struct finder *finder);
