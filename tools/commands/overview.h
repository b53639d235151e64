// The heaptally command as a whole, for --help and the manual.
#pragma once

#include "tools/cli/command.h"

#define OVERVIEW_USAGE "COMMAND [OPTION...] [ARGUMENT...]"
#define OVERVIEW_DESCRIPTION "A heap profiler that is cheap enough to leave on in production."
#define OVERVIEW_MORE_HELP \
    "'heaptally COMMAND --help' describes one command, and --version names the release."
#define OVERVIEW_EXIT_STATUS "0 for success, 1 for a gate that tripped, 2 for any error."

extern const struct command *const COMMANDS[];   // ends with NULL
extern const struct example OVERVIEW_EXAMPLES[]; // ends with {0}

void overview_print_help(FILE *out);
