// Writes a profile so that its final name only ever holds a whole file. It allocates and blocks.
#pragma once

#include "dump/profile/pprof_write.h"

#include <limits.h>
#include <sys/stat.h>

struct dump_file {
    char path[PATH_MAX]; // set even when writing fails, for the message
    struct stat status;
    char temporary_path[PATH_MAX];
};

struct dump_content {
    // Returns 0 or an errno value. It is called again if the first way to make a file fails.
    int (*write)(const void *subject, pprof_sink *sink, void *context);
    const void *subject;
};

// A NULL `path` takes the next name from HEAPTALLY_OUT. Returns 0, or -1 with errno set.
int dump_file_write(struct dump_content content, const char *path, struct dump_file *file);
