// Where a command's data goes. A file appears whole or not at all: it is written under a temporary
// name, which is removed if the command exits or is interrupted first. One is open at a time.
// A new file is for its owner and the owner's group alone.
#pragma once

#include "dump/profile/profile.h"

#include <stdio.h>

enum output_kind { OUTPUT_TEXT, OUTPUT_BINARY };

// NULL and "-" are standard output, which for OUTPUT_BINARY must not be a terminal.
FILE *output_open_or_die(const char *path, enum output_kind kind);
// Checks that all was written, and gives the file its name.
void output_close_or_die(FILE *out);

// Writes a gzipped pprof file to an open output.
void output_profile_or_die(FILE *out, const struct profile *profile);

// PREFIX.PROGRAM.PID.N.pb.gz, with the first N that is free. The caller frees it.
char *output_unused_name(const char *prefix, const struct profile *profile);
