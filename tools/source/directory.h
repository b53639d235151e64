// Turns a directory on the command line into the dumps that it holds.
#pragma once

#include "dump/profile/array.h"
#include "tools/base/failure.h"

typedef ARRAY(char *) path_list;

// Appends a directory's dumps, oldest first, or else the argument itself. A directory with no dump
// is a failure. It neither prints nor exits.
bool expand_argument(const char *argument, path_list *paths, struct failure *failure);
// EVERY_PROCESS stays as it is.
path_list expand_arguments_or_die(int count, char **arguments);
// The arguments themselves, for a command that takes a directory as one profile.
path_list copy_arguments_or_die(int count, char **arguments);

bool names_directory(const char *argument);
// Appends a directory's ledger files. False if it has none, or they cannot be listed.
bool list_ledger_files(const char *folder, path_list *paths);

void path_list_end(path_list *paths);
