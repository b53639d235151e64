// Names the locations of a process's profile, from the symbol tables of what it had loaded.
// A file is used only if it is the build that was loaded. This allocates and reads files.
#pragma once

#include "dump/profile/profile.h"

// Room for a path in /proc that holds no file's name.
enum { PROC_PATH_BYTES = 128 };

// What is known of a mapping's file beyond what the profile says.
struct loaded_file {
    uint64_t load_bias;
    uint64_t inode, modified_ns; // to know a file with no build id by; 0 if unknown
    bool is_program;
};

struct symbol_search {
    // The folder in /proc of the process or of one of its threads, or NULL. Files are then sought
    // under its own root, and one that has been replaced or deleted is still found.
    const char *process;
};

// Names each location that has a mapping and no name yet, if a symbol holds its address.
// `files` has an entry for each mapping.
void symbols_name_locations(struct profile *profile, const struct loaded_file *files,
                            const struct symbol_search *search);
