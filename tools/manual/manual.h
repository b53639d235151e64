// The man pages and shell completion, written at build time from the tables behind --help.
#pragma once

#include "tools/cli/command.h"

void write_overview_page(FILE *out);
void write_command_page(FILE *out, const struct command *command);
void write_library_page(FILE *out);

// What completion.bash needs in front of it.
void write_bash_tables(FILE *out);
void write_zsh_completion(FILE *out);
