// Reads one file, whose format is told by its content: a profile, a ledger or a core dump.
#pragma once

#include "dump/profile/profile.h"
#include "tools/base/failure.h"

enum file_part {
    FILE_WHOLE,
    FILE_PEAK,    // the heap at its high-water mark, if the file has that; else as FILE_WHOLE
    FILE_OUTLINE, // the stacks may be left out, as by pprof_read_outline
};

#define NOT_REGULAR "not a regular file"

// "-" is standard input. With `must_be_regular` it never waits, as it would for a FIFO's writer.
// On failure the result is NULL, and the message starts with the file's name.
struct profile *read_file(const char *path, enum file_part part, bool must_be_regular,
                          struct failure *failure);

// A profile from a file's bytes, gzipped or not. The message names no file.
struct profile *decode_profile(const void *bytes, size_t size, struct failure *failure);

// What messages call an argument.
const char *input_name(const char *argument);
