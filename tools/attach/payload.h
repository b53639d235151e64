// The files that are loaded into a process. They go in through memory, since it may have another
// root, or be of a user who may not read them.
#pragma once

#include "dump/base/attachment.h"
#include "tools/base/failure.h"

#include <stddef.h>

// In the order of an attach_request's paths.
struct attach_files {
    struct attach_file {
        char *bytes;
        size_t size;
        char name[64]; // by which other libraries ask for it
    } files[MOST_ATTACH_FILES];
    size_t count;
};

// It is for a worker, whose end frees it.
bool attach_files_read(struct attach_files *payload, const char *library, struct failure *failure);
