// Makes the directories that the command writes in.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

// Makes `path` and any parents that are missing. False, with errno set, unless files can then be
// made in it. The path is changed meanwhile, and put back.
bool make_writable_folder(char *path, mode_t mode);
