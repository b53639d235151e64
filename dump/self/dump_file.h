// Writes a profile so that its final name only ever holds a whole file. It allocates and blocks.
#pragma once

#include "dump/profile/profile.h"

#include <limits.h>
#include <sys/stat.h>

struct dump_file {
    char path[PATH_MAX]; // set even when writing fails, for the message
    struct stat status;
    char temporary_path[PATH_MAX];
};

// A NULL `path` takes the next name from HEAPTALLY_OUT. Returns 0, or -1 with errno set.
int dump_file_write(const struct profile *profile, const char *path, struct dump_file *file);
