// Turns a directory on the command line into the dumps that it holds.
#pragma once

#include "dump/profile/array.h"
#include "tools/base/failure.h"

typedef ARRAY(char *) path_list;

// Appends a directory's dumps, oldest first, or else the argument itself. A directory with no dump
// is a failure. It neither prints nor exits.
bool expand_argument(const char *argument, path_list *paths, struct failure *failure);
path_list expand_arguments_or_die(int count, char **arguments);

void path_list_end(path_list *paths);
